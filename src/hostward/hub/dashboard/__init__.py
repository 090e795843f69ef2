"""The dashboard. Its pages only read, and are rendered from the caches with what the store lets the viewer see."""
