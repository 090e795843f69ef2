"""Serves hosts that run Intel's cluster agent, over that agent's gRPC protocol. It runs on every replica."""
