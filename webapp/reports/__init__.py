"""What timeouts cost: sums that follow the event feed, and the reports that are read from them."""
