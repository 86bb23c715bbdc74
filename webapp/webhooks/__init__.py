"""Delivering events to the shop's endpoints."""
