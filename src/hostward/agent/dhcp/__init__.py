"""The `dhcp` setting: a dnsmasq under systemd, which goes on without the agent and the hub."""
