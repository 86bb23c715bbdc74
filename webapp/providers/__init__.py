"""An adapter for each payment provider, behind one protocol."""
