"""Everything that a hub holds, to one file and back into a store."""
