"""Who can log in to which host."""
