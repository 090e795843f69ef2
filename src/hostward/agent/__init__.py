"""The host agent. It connects to a hub, runs tasks and applies settings, and is the only code that changes a host."""
