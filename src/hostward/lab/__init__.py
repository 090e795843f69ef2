"""Runs real test hosts, a hub and a cluster on one machine, for the tests and the demo."""
