"""Probes, provisions, protects and deletes clusters, and runs the default pod network with its network policies."""
