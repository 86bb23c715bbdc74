"""What can be done: each is a transaction, and then its waiting and its announcements."""
