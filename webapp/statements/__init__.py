"""Checking each day against the provider's own statement: the one check that does not rest on our books."""
