"""The topology capability, which collects a cluster's objects and their relations for the hub."""
