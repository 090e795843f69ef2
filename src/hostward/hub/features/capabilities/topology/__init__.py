"""A cluster's topology: its graph, views of the graph, and what the loss of hosts would break."""
