"""The product's terms and history, in the viewer's language."""
