"""The cluster agent: it dials the hub, and runs the capabilities that the hub turns on."""
