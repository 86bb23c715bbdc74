"""Benchmarks that drive Orderwatch, and its peers, from outside. Start with `python -m benchmarks --help`."""
