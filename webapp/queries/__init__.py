"""Reading: lists, history and counts. Nothing here writes."""
