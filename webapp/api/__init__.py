"""The way in for programs: parse, call an action, answer."""
