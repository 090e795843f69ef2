"""Applies the `dhcp` setting. dnsmasq runs under systemd, so it keeps serving without the agent and the hub."""
