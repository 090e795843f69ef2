"""The embedded hub as a systemd service."""
