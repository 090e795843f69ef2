"""Upgrades the hosts' agents, and tells agents the hub's new address."""
