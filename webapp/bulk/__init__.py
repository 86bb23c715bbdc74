"""One action on many orders, as a stored job."""
