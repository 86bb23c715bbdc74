"""Keeping open pages current, over WebSockets."""
