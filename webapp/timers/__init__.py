"""Waking the closer when an order falls due."""
