"""Reaches a cluster's API over the link of one of its own hosts. TLS runs end to end inside the tunnel."""
