"""A cluster's topology: its graph, views of it, and what the loss of hosts would break. Pure."""
