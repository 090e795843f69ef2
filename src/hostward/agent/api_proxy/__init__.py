"""Keeps a node's API proxy running with the right servers, and keepalived on a control plane with a virtual IP."""
