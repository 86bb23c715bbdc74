"""Who may do what: people, keys, sessions and the audit log."""
