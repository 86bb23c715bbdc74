"""Getting a day's statement from each provider, and asking it about one line."""
