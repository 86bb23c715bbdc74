"""Checking an installation, with a remedy for each fault."""
