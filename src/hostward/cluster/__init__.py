"""What runs in or beside a workload cluster: the cluster agent, its capabilities, and the node-state server."""
