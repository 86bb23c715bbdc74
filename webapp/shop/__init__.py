"""Speaking with the shop's own systems."""
