"""Puts Hostward on a machine: the embedded store, the hub's service, offline folders and the agent's bundle."""
