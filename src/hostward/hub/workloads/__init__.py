"""Clients and Node caches for workload clusters, which several features share."""
