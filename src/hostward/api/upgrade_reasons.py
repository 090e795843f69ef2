"""The reasons of a ClusterUpgrade's Ready condition, and of the findings that only warn."""

from enum import StrEnum

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_STATUS = NextCommand("To see each node", "upgrade status {name}")
_RESUME = NextCommand("To go on", "upgrade resume {name}")
_RETRY = NextCommand("After mending that", "upgrade retry {name}")
_NOT_READY = ("Ready=False",)


class UpgradeReason(Reason):
    """Why an upgrade is where it is. An upgrade in the phase `Halted` needs a person, whatever its reason."""

    # Waits
    CLUSTER_MISSING = needs_you("ClusterMissing", "The cluster does not exist.", _STATUS)
    CLUSTER_PAUSED = needs_you("ClusterPaused", "The cluster is paused.", _STATUS)
    CLUSTER_NOT_READY = needs_you("ClusterNotReady", "The cluster's API does not answer.", _STATUS)
    QUEUED = under_way("Queued", "The upgrade waits for another upgrade of the same cluster.", _STATUS)
    PAUSED = under_way("Paused", "`spec.paused` is set.", _STATUS, _RESUME, state="paused")
    OUTSIDE_WINDOW = under_way("OutsideWindow", "The upgrade waits for its window to open.", _STATUS)
    CONTROL_PLANE_UNHEALTHY = needs_you(
        "ControlPlaneUnhealthy", "A control-plane node, or one of its static pods, is not Ready.", _STATUS
    )
    NODES_UNAVAILABLE = needs_you("NodesUnavailable", "Nodes that are down use up `maxUnavailable`.", _STATUS)
    WAITING_FOR_NODES = needs_you("WaitingForNodes", "None of the next nodes can be upgraded now.", _STATUS)
    # Progress
    PREPARING = under_way("Preparing", "Hosts are downloading the new binaries and images.", _STATUS, state="upgrading")
    PROGRESSING = under_way("Progressing", "Nodes are being upgraded.", _STATUS, state="upgrading")
    SOAKING = under_way("Soaking", "The upgrade waits for a wave's soak time to pass.", _STATUS, state="upgrading")
    ABORTING = under_way(
        "Aborting", "The upgrade was aborted, and some nodes are still out of service.", _STATUS, state="upgrading"
    )
    # Preflight checks
    VERSION_SKEW = needs_you(
        "VersionSkew",
        "The control plane would skip a minor version, or a kubelet would be ahead of it or more than three minor "
        "versions behind.",
        _STATUS,
    )
    DOWNGRADE = needs_you("Downgrade", "The target version is older than one that runs.", _STATUS)
    RELEASE_MISSING = needs_you(
        "ReleaseMissing",
        "No release has kubeadm and the kubelet for a host's architecture, and the hub could not register one.",
        _STATUS,
    )
    VERSION_OWNED = needs_you(
        "VersionOwned",
        "Cluster API owns the version of some nodes, and would replace them with nodes of the old version.",
        _STATUS,
    )
    NOT_KUBEADM = needs_you("NotKubeadm", "The nodes run k3s or RKE2, which only a script can upgrade.", _STATUS)
    ONE_NODE = needs_you("OneNode", "The cluster has one node, so its pods have nowhere to go.", _STATUS)
    NO_NODES = needs_you("NoNodes", "The node selector matches no node.", _STATUS)
    EMPTY_WAVE = needs_you("EmptyWave", "A wave's selector matches no worker.", _STATUS)
    UNKNOWN_NODES = needs_you("UnknownNodes", "A name in `skipNodes` is not the name of a node.", _STATUS)
    UNMANAGED_NODES = needs_you(
        "UnmanagedNodes", "A node has no machine, or its host does not run Hostward's agent.", _STATUS
    )
    HOSTS_OFFLINE = needs_you("HostsOffline", "The hosts of some nodes are offline or paused.", _STATUS)
    NODES_NOT_READY = needs_you("NodesNotReady", "Some nodes are not Ready.", _STATUS)
    DISK_FULL = needs_you("DiskFull", "A host has less than 512 MiB of free disk.", _STATUS)
    BAD_WINDOW = needs_you("BadWindow", "The window's time zone is unknown to the hub.", _STATUS)
    SCRIPT_MISSING = needs_you(
        "ScriptMissing", "The Secret with the script does not exist, or holds no usable script.", _STATUS
    )
    DISRUPTION_BUDGET = needs_you("DisruptionBudget", "A PodDisruptionBudget allows no disruption.", _STATUS)
    UNMANAGED_PODS = needs_you("UnmanagedPods", "A drain would evict pods that no controller will replace.", _STATUS)
    EMPTY_DIR_DATA = needs_you("EmptyDirData", "A drain would lose the data of emptyDir volumes.", _STATUS)
    CERTIFICATE_ENDING = needs_you(
        "CertificateEnding",
        "The API server's certificate, the cluster's certificate authority or the hub's client certificate expires "
        "within 7 days.",
        _STATUS,
    )
    ETCD_ROUTE = needs_you(
        "EtcdRoute", "kubeadm would move etcd to a version that it cannot safely reach from the running one.", _STATUS
    )
    CGROUP_TOO_OLD = needs_you("CgroupTooOld", "The target version refuses cgroup v1, which some hosts use.", _STATUS)
    RUNTIME_TOO_OLD = needs_you(
        "RuntimeTooOld", "The target version needs a newer containerd than some nodes run.", _STATUS
    )
    KUBEADM_FAULT = needs_you(
        "KubeadmFault", "The target version's kubeadm has a known bug that would hit some nodes.", _STATUS
    )
    STATIC_POD_EDITED = needs_you("StaticPodEdited", "kubeadm would undo an edit to a static pod.", _STATUS)
    # Halts
    FAILURE_BUDGET = needs_you("FailureBudget", "More workers have failed than `maxFailed` allows.", _STATUS, _RETRY)
    CONTROL_PLANE_FAILED = needs_you(
        "ControlPlaneFailed", "A control-plane node has failed. Hostward does not roll it back.", _STATUS, _RETRY
    )
    NODES_OUT_OF_SERVICE = needs_you(
        "NodesOutOfService", "Failed nodes that are still out of service use up `maxUnavailable`.", _STATUS, _RETRY
    )
    MACHINE_DELETED = needs_you(
        "MachineDeleted",
        "A machine was deleted while its node was being upgraded, or was unhealthy after that.",
        _STATUS,
        _RETRY,
    )
    CANARY_UNHEALTHY = needs_you(
        "CanaryUnhealthy",
        "A canary stopped being Ready during its soak time, or failed with no other worker to take its place.",
        _STATUS,
    )
    RECORD_MISSING = needs_you(
        "RecordMissing",
        "The upgrade has run before, and its UpgradeRun is missing, as after a partial restore. Nothing is run again.",
        _STATUS,
    )
    # Outcomes
    SUCCEEDED = healthy("Succeeded", "Every node is upgraded or skipped.")
    NODES_FAILED = needs_you("NodesFailed", "The upgrade has ended, and some nodes failed.", _STATUS, state="failed")
    ABORTED = healthy("Aborted", "The upgrade was aborted, and has ended.", state="ended", conditions=_NOT_READY)
    SUPERSEDED = healthy(
        "Superseded", "The upgrade has ended, because another took its place.", state="ended", conditions=_NOT_READY
    )


class WarningReason(StrEnum):
    """The reasons of findings that never stop an upgrade."""

    NOT_CHECKED = "NotChecked"
    VERSION_NOT_CHECKED = "VersionNotChecked"
    API_DOWNTIME = "ApiDowntime"
    PACKAGED_KUBELET = "PackagedKubelet"
    PROXY_REMOVED = "ProxyRemoved"


class NodeReason(StrEnum):
    """The reasons in a node's report that do not come from its operation."""

    UP_TO_DATE = "UpToDate"
    WAITING = "Waiting"
