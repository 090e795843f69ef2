"""The reasons of a NodeMaintenance's conditions, blockers and Events."""

from enum import StrEnum

from hostward.api.reasons import NextCommand, Reason, needs_you, under_way

_END = NextCommand("To end it, and put the node back", "maintenance end {node} --cluster {cluster}")
_IMPACT = NextCommand("To see what runs there", "topology impact {node} --cluster {cluster}")
_NOT_DRAINED = ("Ready=False", "Drained=False")
_ENDED = ("Ready=True", "Drained=False")


class MaintenanceReason(Reason):
    """Why a maintenance is where it is. While the cluster cannot be used, `Drained` keeps its last value."""

    CLUSTER_MISSING = needs_you("ClusterMissing", "The cluster does not exist.", _END, conditions=_NOT_DRAINED)
    CLUSTER_PAUSED = needs_you("ClusterPaused", "The cluster is paused.", _END, conditions=_NOT_DRAINED)
    CLUSTER_NOT_READY = needs_you("ClusterNotReady", "The hub cannot reach the cluster.", _END, conditions=_NOT_DRAINED)
    FORBIDDEN = needs_you(
        "Forbidden", "The hub's kubeconfig for the cluster lacks a permission.", _END, conditions=_NOT_DRAINED
    )
    NODE_MISSING = needs_you("NodeMissing", "The cluster has no Node of this name.", _END, conditions=_NOT_DRAINED)
    HOST_PAUSED = needs_you(
        "HostPaused", "A reboot does not begin while the host is paused.", _END, conditions=_NOT_DRAINED
    )
    HOST_OFFLINE = needs_you(
        "HostOffline", "A reboot does not begin while the host is offline.", _END, conditions=_NOT_DRAINED
    )
    QUORUM_AT_RISK = needs_you(
        "QuorumAtRisk",
        "The node is a control plane that the cluster cannot spare now. If `status.waitsFor` names the nodes of other "
        "operations, the maintenance begins by itself when those end.",
        _END,
        conditions=_NOT_DRAINED,
    )
    UPGRADE_RUNNING = under_way(
        "UpgradeRunning", "The reboot waits for an upgrade that is changing the node.", _END, conditions=_NOT_DRAINED
    )
    NOTIFYING = under_way(
        "Notifying",
        "Workloads have been notified, and the notice period is running.",
        _END,
        state="draining",
        conditions=_NOT_DRAINED,
    )
    DRAINING = under_way(
        "Draining", "The node is cordoned, and its pods are leaving.", _END, state="draining", conditions=_NOT_DRAINED
    )
    BLOCKED = needs_you(
        "Blocked", "The node is cordoned, and some pods cannot be evicted.", _IMPACT, _END, conditions=_NOT_DRAINED
    )
    DRAINED = under_way(
        "Drained",
        "The node is drained or, with `keepPods`, cordoned. `Drained` stays True through a reboot.",
        _END,
        state="drained",
        conditions=("Ready=True", "Drained=True"),
    )
    DRAIN_TIMED_OUT = needs_you(
        "DrainTimedOut",
        "The drain did not end in time, so the node is put back in service.",
        _IMPACT,
        _END,
        state="failed",
        conditions=_NOT_DRAINED,
    )
    CANNOT_REBOOT = needs_you(
        "CannotReboot",
        "The node is not on a host of this team that runs Hostward's agent.",
        _END,
        state="failed",
        conditions=_NOT_DRAINED,
    )
    RECORD_MISSING = needs_you(
        "RecordMissing",
        "The reboot was requested before, and its NodeOperation is missing, as after a partial restore. The host is "
        "not rebooted again.",
        _END,
        conditions=_NOT_DRAINED,
    )
    REBOOTING = under_way("Rebooting", "The host is rebooting.", _END, state="rebooting")
    WAITING_FOR_NODE = under_way(
        "WaitingForNode", "The host has rebooted, and its node is not Ready yet.", _END, state="rebooting"
    )
    REBOOT_FAILED = needs_you(
        "RebootFailed",
        "The reboot failed. The node stays cordoned until the maintenance is ended.",
        _END,
        state="failed",
    )
    REBOOTED = under_way(
        "Rebooted",
        "The node has rebooted and is Ready. `Ready` is False until the cordon has been lifted.",
        _END,
        state="rebooting",
        conditions=_ENDED,
    )
    NODE_DELETED = under_way(
        "NodeDeleted",
        "The node was not expected to return, and has been deleted. `Ready` is False while the phase is `Withdrawing`.",
        _END,
        state="ending",
        conditions=_ENDED,
    )


class BlockerReason(StrEnum):
    """Why a pod has not left a node that is being drained."""

    DISRUPTION_BUDGET = "DisruptionBudget"
    UNMANAGED = "Unmanaged"
    EMPTY_DIR = "EmptyDir"
    REFUSED = "Refused"
    TERMINATING = "Terminating"


class MaintenanceEvent(StrEnum):
    """The reasons of the Events about maintenances that are not also reasons of their conditions."""

    NODE_LEFT_CORDONED = "NodeLeftCordoned"
    NOTICE_WITHDRAWN = "NoticeWithdrawn"
