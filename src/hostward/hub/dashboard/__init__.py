"""The dashboard: pages that only read, rendered from the caches for whoever the store says may see them."""
