"""The marks by which Kubernetes, autoscalers and clouds say that a node is going away."""

from dataclasses import dataclass
from enum import StrEnum
from functools import partial


class Mark(StrEnum):
    """Where on a Node a signal is."""

    TAINT = "taint"
    LABEL = "label"
    ANNOTATION = "annotation"
    CONDITION = "condition"


class Meaning(StrEnum):
    """What a signal says about its node: that it is going, that it may go, or nothing."""

    GOING = "going"
    ADVISORY = "advisory"
    IGNORE = "ignore"


@dataclass(frozen=True)
class Signal:
    """A rule that gives a mark on a Node a meaning.

    Of the signals for one mark and key, the first that matches decides. Letter case matters only in the key.
    """

    mark: Mark
    key: str
    means: Meaning = Meaning.GOING
    source: str = "custom"
    reason: str = ""
    """The reason to report. If it is empty, the key is reported."""
    value: str | None = None
    """The value to match. None matches any value or, for a condition, the status True."""
    condition_reason: str = ""
    message_contains: str = ""
    message_starts_with: str = ""
    will_return: bool | None = None
    under_way: bool = False
    """Pods are being stopped already, or the node is off. It comes before any notice of what is yet to happen."""
    value_is_since: bool = False
    """The value is when the mark was made, in Unix seconds."""
    message_has_deadline: bool = False
    """The message may hold a date as HTTP writes them."""

    def matches(self, value: str, reason: str = "", message: str = "") -> bool:
        """Say whether a mark with this signal's key matches. Only a condition has a reason and a message."""
        wanted = "True" if self.value is None and self.mark is Mark.CONDITION else self.value
        return (
            (wanted is None or value.lower() == wanted.lower())
            and self.condition_reason.lower() in ("", reason.lower())
            and self.message_contains.lower() in message.lower()
            and message.lstrip().lower().startswith(self.message_starts_with.lower())
        )


_GOING, _ADVISORY, _IGNORE = Meaning.GOING, Meaning.ADVISORY, Meaning.IGNORE
_taint, _label, _condition = (partial(Signal, mark) for mark in (Mark.TAINT, Mark.LABEL, Mark.CONDITION))
_azure_event = partial(_condition, source="azure", message_has_deadline=True)
_AWS = "aws-node-termination-handler"

# fmt: off
BUILT_IN: tuple[Signal, ...] = (
    _condition("Ready", _GOING, "kubelet", "NodeShutdown", value="False", condition_reason="KubeletNotReady",
               message_contains="node is shutting down", under_way=True),
    _taint("node.cloudprovider.kubernetes.io/shutdown", _GOING, "cloud-provider", "PoweredOff", under_way=True),
    _taint("node.kubernetes.io/out-of-service", _GOING, "kubernetes", "OutOfService", under_way=True),
    _taint("node.kubernetes.io/unreachable", _ADVISORY, "kubernetes", "Unreachable"),
    _taint("node.kubernetes.io/unschedulable", _IGNORE),
    _taint("node.kubernetes.io/not-ready", _IGNORE),

    _taint("ToBeDeletedByClusterAutoscaler", _GOING, "cluster-autoscaler", "ScaleDown", will_return=False,
           value_is_since=True),
    _taint("DeletionCandidateOfClusterAutoscaler", _ADVISORY, "cluster-autoscaler", "ScaleDownCandidate",
           value_is_since=True),
    _taint("karpenter.sh/disrupted", _GOING, "karpenter", "Disrupted", will_return=False),
    _taint("karpenter.sh/disruption", _GOING, "karpenter", "Disrupted", value="disrupting", will_return=False),

    _taint("cloud.google.com/impending-node-termination", _GOING, "gke", "ImpendingTermination"),
    _label("cloud.google.com/active-node-maintenance", _GOING, "gke", "HostMaintenance", value="ONGOING"),

    _taint(f"{_AWS}/spot-itn", _GOING, "aws", "SpotInterruption", will_return=False),
    _taint(f"{_AWS}/asg-lifecycle-termination", _GOING, "aws", "ScaleIn", will_return=False),
    _taint(f"{_AWS}/scheduled-maintenance", _ADVISORY, "aws", "ScheduledMaintenance"),
    _taint(f"{_AWS}/rebalance-recommendation", _ADVISORY, "aws", "RebalanceRecommendation"),

    _azure_event("VMEventScheduled", reason="Preempt", message_starts_with="Preempt", will_return=False),
    _azure_event("VMEventScheduled", reason="Terminate", message_starts_with="Terminate", will_return=False),
    _azure_event("VMEventScheduled", reason="Reboot", message_starts_with="Reboot", will_return=True),
    _azure_event("VMEventScheduled", reason="Redeploy", message_starts_with="Redeploy", will_return=True),
    _azure_event("VMEventScheduled", _ADVISORY, reason="Freeze", message_contains="Freeze"),
    _azure_event("VMEventScheduled", _ADVISORY, reason="Freeze", condition_reason="Freeze"),
    _azure_event("VMEventScheduled", reason="ScheduledEvent"),
    _azure_event("PreemptionScheduled", reason="Preempt", will_return=False),
    _azure_event("PreemptScheduled", reason="Preempt", will_return=False),
    _azure_event("TerminateScheduled", reason="Terminate", will_return=False),
    _azure_event("RebootScheduled", reason="Reboot", will_return=True),
    _azure_event("RedeployScheduled", reason="Redeploy", will_return=True),
    _azure_event("FreezeScheduled", _ADVISORY, reason="Freeze"),
    _taint("remediator.kubernetes.azure.com/unschedulable", _GOING, "azure", "AutoDrain"),
    _taint("cloudprovider.azure.microsoft.com/draining", _GOING, "azure", "Preempt", value="spot-eviction",
           will_return=False),
)
# fmt: on
