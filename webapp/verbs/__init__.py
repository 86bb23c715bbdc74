"""What a shop or a person can ask of an order, within one transaction."""
