"""What clusters and machines say about the enforcement of NetworkPolicy on the default pod network."""

from enum import StrEnum
from typing import Annotated

from msgspec import Meta

from hostward.api.meta import Kind, Model

NETWORK_POLICIES = Kind("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", namespaced=True)
POLICY_ENFORCED = "NetworkPolicyEnforced"
"""The condition by which a cluster on the default pod network says whether all of its nodes enforce policies."""


class PolicyMode(StrEnum):
    """Whether a cluster enforces network policies and, if not, why not."""

    ENFORCED = "Enforced"
    DISABLED = "Disabled"
    NOT_SWITCHED_ON = "NotSwitchedOn"
    WAITING_FOR_AGENT = "WaitingForAgent"


class EnforcerStatus(Model):
    """The network policy enforcer on its host, as the agent last reported it."""

    reason: Annotated[str, Meta(max_length=63)] = ""
    """Enforcing, or the cause in one word for programs."""
    message: Annotated[str, Meta(max_length=1024)] = ""
    """The cause, for a person."""
    certificate: Annotated[str, Meta(max_length=4096)] = ""
    """The enforcer's client certificate, as PEM. Its key is on the host alone."""
