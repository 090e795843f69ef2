"""The setting that has a host run the network policy enforcer, and the files that the agent shares with it."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta

from hostward.wire.patterns import IPV4, whole
from hostward.wire.protocol import ENFORCER_UNIT

VERSION = 1
UNIT = ENFORCER_UNIT
BRIDGE = "cni0"
TABLES = ("ip hostward-policy", "bridge hostward-policy")
"""The enforcer's nftables tables."""
REMOVAL = "".join(f"add table {table}\ndelete table {table}\n" for table in TABLES)
"""Commands for nft that delete them, and that do not fail if they are not there."""

FOLDER = Path("/var/lib/hostward-network-policy")
"""The agent writes these files there."""
KEY_FILE, CERTIFICATE_FILE = "key.pem", "certificate.pem"
DENY_ALL_FILE = "deny-all.nft"
"""The enforcer keeps this file in `FOLDER`. Its unit loads these rules at boot, in case the enforcer cannot start."""
RUNTIME_FOLDER = Path("/run/hostward-network-policy")
"""The enforcer writes these files there."""
STATUS_FILE, RULES_FILE = "status.json", "rules.nft"


class Reason(StrEnum):
    """The state of policy enforcement on a node."""

    ENFORCING = "Enforcing"
    STARTING = "Starting"
    API_UNREACHABLE = "APIUnreachable"
    LOGIN_REFUSED = "LoginRefused"
    RULES_REJECTED = "RulesRejected"
    BRIDGE_NOT_FILTERED = "BridgeNotFiltered"
    PODS_UNKNOWN = "PodsUnknown"
    TOOL_MISSING = "ToolMissing"
    AGENT_TOO_OLD = "AgentTooOld"
    FAILED = "Failed"


class Enforcement(msgspec.Struct, frozen=True):
    """What a host needs to run the enforcer."""

    range: Annotated[str, Meta(pattern=whole(f"{IPV4}/([12]?[0-9]|30)"))]
    """The addresses of this host's pods."""
    certificate: str = ""
    """The enforcer's login, as PEM. It is empty until the hub has signed the key that the host reports."""


class Document(msgspec.Struct, frozen=True):
    """The setting that the hub sends."""

    version: int
    enforcement: Enforcement | None = None
    """None removes the enforcer, its key and its rules."""
    left_to_clean_up: bool = False
    """The node is leaving, or has no machine. The agent keeps an enforcer that exists, and installs none."""


class Status(msgspec.Struct, frozen=True):
    """The enforcer's status, as it writes it to `STATUS_FILE`."""

    reason: Reason
    message: str = ""


class State(msgspec.Struct, frozen=True):
    """What the agent reports. A host that runs no enforcer reports nothing."""

    status: Status
    public_key: Annotated[str, Meta(max_length=500)] = ""
    """As PEM. The private key never leaves the host."""
