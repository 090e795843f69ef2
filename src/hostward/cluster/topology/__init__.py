"""Collects what runs in a cluster, and how it hangs together."""
