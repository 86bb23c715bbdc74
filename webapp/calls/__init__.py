"""The leased queue of calls to providers and the shop."""
