"""The proxy on each node's loopback, which leads to whichever of the cluster's API servers works.

It relays TCP, so TLS stays end to end and the proxy needs no credentials. It has a service of its own, and needs
neither the agent nor the hub. It runs on every node, so it imports as little as it can: asyncio, http.client,
dataclasses and pathlib each add more than a megabyte. It imports nothing after its start, because the agent may then
replace its files.
"""
