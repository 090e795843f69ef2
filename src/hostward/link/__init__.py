"""The agents' side of the connection to a hub, shared by the host agent and the cluster agent."""
