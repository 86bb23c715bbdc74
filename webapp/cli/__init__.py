"""The `orderwatch` command."""
