"""Reaching Redis, whatever its topology."""
