"""Applies the `access` setting: creates, updates and removes people's SSH accounts on this host."""
