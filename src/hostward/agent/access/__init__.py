"""The `access` setting: people's SSH accounts on this host."""
