"""The background greenlets, each a loop around one step."""
