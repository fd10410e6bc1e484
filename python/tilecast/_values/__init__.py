"""Arrays and dumps."""
