"""The default pod network: a bridge on each host, and VXLAN between them."""
