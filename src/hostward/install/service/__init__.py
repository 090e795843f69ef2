"""Runs the embedded hub as a systemd service."""
