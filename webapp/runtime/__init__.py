"""What one running instance shares among its greenlets."""
