"""Enforces NetworkPolicy on a node of the default pod network. It is a systemd service beside the host agent."""
