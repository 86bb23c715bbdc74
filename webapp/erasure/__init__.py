"""Removing buyers' details, and whole orders: on request, and when they are old."""
