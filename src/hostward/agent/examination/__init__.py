"""Finds what on this host must not pass to another team: a node, volume data, and accounts."""
