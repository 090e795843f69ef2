"""The paths of the DHCP service's files."""

from pathlib import Path

UNIT = "hostward-dhcp.service"
UNIT_FILE = Path("/etc/systemd/system") / UNIT
CONFIG = Path("/etc/hostward-dhcp.conf")
RUNNING = Path("/run/hostward-dhcp/running.conf")
"""A copy of the configuration as it was when dnsmasq started. systemd removes it when dnsmasq stops."""
