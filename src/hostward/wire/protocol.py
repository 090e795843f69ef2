"""The constants that both ends of the link share, besides the messages in link.proto."""

import hashlib

VERSION = 1
SERVICE = "hostward.link.v1.Link"
METHOD = "Connect"

MESSAGE_LIMIT = 4 * 1024 * 1024
OUTPUT_LIMIT = 16 * 1024
"""How much of the end of a step's output is kept."""
REPORTED_STEPS = 50
FOOTPRINT_LIMIT = 100
LISTED_LIMIT = 20
"""How many damaged files, or findings of one sort, a host names."""

HOST_SETTING = "host"
ACCESS_SETTING = "access"
DHCP_SETTING = "dhcp"
TUNNEL_SETTING = "tunnel"
POD_NETWORK_SETTING = "pod-network"
NETWORK_POLICY_SETTING = "network-policy"
API_PROXY_SETTING = "api-proxy"
MOVE_SETTING = "hub-move"
UNKNOWN_SETTING = "This agent is too old to know this setting."
"""The message that goes with `SettingReport.UNKNOWN_SETTING`. Agents of release 0.1.0 send only this message."""

API_PROXY_FEATURE = "api-proxy"
FEATURES = (API_PROXY_FEATURE,)
"""What this agent can do, where the hub must know that before it asks. Agents of release 0.1.0 have none of it."""

CHANNEL_OPTIONS: list[tuple[str, int | str]] = [
    # Each side pings after 30 s of quiet and waits 10 s, so a silent cut is noticed within 40 s.
    ("grpc.keepalive_time_ms", 30_000),
    ("grpc.keepalive_timeout_ms", 10_000),
    ("grpc.http2.ping_timeout_ms", 10_000),
    ("grpc.http2.max_pings_without_data", 0),
    ("grpc.keepalive_permit_without_calls", 1),
    ("grpc.max_receive_message_length", MESSAGE_LIMIT),
    ("grpc.max_send_message_length", MESSAGE_LIMIT),
]

_PURPOSE = b"hostward link v1 connect\0"


def statement(ca_fingerprint: bytes, nonce: bytes, public_key: bytes) -> bytes:
    """Return the bytes that an agent signs. They include the CA, so one hub cannot replay a proof to another."""
    return _PURPOSE + ca_fingerprint + public_key + nonce


def revision_of(document: bytes) -> str:
    """Return the revision that names a setting's document."""
    return hashlib.sha256(document).hexdigest()[:16]


ENFORCER_UNIT = "hostward-network-policy.service"
"""Defined here so that an agent can look for the unit without loading the models of `network_policy`."""
API_PROXY_SERVERS_FILE = "/etc/hostward-api-proxy.conf"
VIRTUAL_IP_CONFIG = "/etc/hostward-virtual-ip.conf"
"""These two are defined here for the same reason."""
