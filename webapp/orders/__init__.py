"""An order's stored facts, and all that follows from them."""
