"""Installs hosts into clusters, adopts running nodes, and cleans hosts afterwards."""
