"""The reasons of a HostwardMachine's conditions."""

from enum import StrEnum

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_UNCLAIMED = ("Ready=False", "HostClaimed=False")
_SHOW_POOL = NextCommand("To see the pool", "pool show {pool}")
_RETRY = NextCommand("After mending that", "machine retry {name}")
_DELETE = NextCommand("To remove it", "machine delete {name}")
_DELETE_IF_RENUMBERED = NextCommand("If the host cannot have its old network back", "machine delete {name}")


class MachineReason(Reason):
    """Why a machine is or is not ready, in the order of a machine's life."""

    # Before the machine has a host.
    WAITING_FOR_OWNER = under_way(
        "WaitingForOwner", "The machine names no cluster, and no Cluster API Machine owns it yet."
    )
    WAITING_FOR_CLUSTER = under_way("WaitingForCluster", "The Cluster API Cluster of the machine does not exist.")
    WAITING_FOR_CLUSTER_INFRASTRUCTURE = under_way(
        "WaitingForClusterInfrastructure",
        "The Cluster API Cluster does not report its infrastructure as provisioned yet.",
    )
    WAITING_FOR_BOOTSTRAP_DATA = under_way(
        "WaitingForBootstrapData", "The Cluster API Machine has no bootstrap data yet."
    )
    WAITING_FOR_HOST = under_way("WaitingForHost", "The machine's pool is looking for a host.", state="installing")
    CLAIMED = healthy("Claimed", "The machine has taken a host.", conditions=("HostClaimed=True",))
    POOL_MISSING = needs_you(
        "PoolMissing",
        "The machine's pool does not exist, or is being deleted.",
        NextCommand("To make the pool", "pool create {pool}"),
        conditions=_UNCLAIMED,
    )
    POOL_PAUSED = needs_you("PoolPaused", "The machine's pool is paused.", conditions=_UNCLAIMED)
    POOL_DISABLED = needs_you(
        "PoolDisabled",
        "The pool has the annotation `baremetalpool.kanod.io/disabled`, and takes no new host.",
        conditions=_UNCLAIMED,
    )
    NO_GRANT = needs_you("NoGrant", "No HostGrant lets the team take a host.", conditions=_UNCLAIMED)
    QUOTA_REACHED = needs_you(
        "QuotaReached",
        "A grant's `maxHosts` stops the pool from taking a host. The message names the grant.",
        _SHOW_POOL,
        conditions=_UNCLAIMED,
    )
    NO_MATCH = needs_you(
        "NoMatch",
        "No host that the team may take matches the machine. The message says which requirement they miss.",
        _SHOW_POOL,
        conditions=_UNCLAIMED,
    )
    NO_FREE_HOST = needs_you(
        "NoFreeHost",
        "The matching hosts are in use, offline, paused or not approved.",
        _SHOW_POOL,
        conditions=_UNCLAIMED,
    )
    HOSTS_KEPT = needs_you(
        "HostsKept",
        "Every matching host is a node already, or is kept from this team because of what is on it.",
        _SHOW_POOL,
        conditions=_UNCLAIMED,
    )
    WAITING_FOR_CLEAN_UP = under_way(
        "WaitingForCleanUp", "The matching hosts are being cleaned, or are quarantined.", conditions=_UNCLAIMED
    )
    NETWORK_NOT_BOUND = needs_you(
        "NetworkNotBound", "A Network names the machine's pool, and has not bound it yet.", conditions=_UNCLAIMED
    )

    # Before the install. The reasons about the cluster can also come at any later time.
    HOST_LOST = needs_you(
        "HostLost", "The machine no longer holds its host, and never takes another.", _DELETE, state="failed"
    )
    HOST_OFFLINE = needs_you("HostOffline", "The machine's host is offline, revoked or not approved.")
    CLUSTER_MISSING = needs_you("ClusterMissing", "The machine's HostwardCluster does not exist.")
    KUBECONFIG_MISSING = needs_you("KubeconfigMissing", "The machine's cluster has no kubeconfig.")
    CLUSTER_NOT_READY = needs_you("ClusterNotReady", "The machine's cluster cannot be used yet. The message says why.")
    CLUSTER_DELETED = under_way("ClusterDeleted", "The machine's cluster is being deleted.", state="deleting")
    FOUNDING_UNREADABLE = needs_you(
        "FoundingUnreadable", "The hub cannot read the record of which machine runs `kubeadm init` for the cluster."
    )
    WAITING_FOR_CONTROL_PLANE = under_way(
        "WaitingForControlPlane",
        "Another machine must first start the cluster or join etcd. If this machine was deleted, another control "
        "plane leaves etcd first.",
        state="installing",
    )
    CLOCK_SKEW = needs_you("ClockSkew", "The clock of the machine's host is too far from the hub's.")
    HOST_NOT_CLEAN = needs_you("HostNotClean", "An earlier install is still on the machine's host.")
    WAITING_FOR_ADDRESS = under_way(
        "WaitingForAddress", "The machine's host has no address on a network of its pool yet."
    )
    BOOTSTRAP_MISSING = needs_you("BootstrapMissing", "The Secret with the machine's bootstrap data does not exist.")
    BOOTSTRAP_REFUSED = needs_you(
        "BootstrapRefused", "The bootstrap data cannot be run, or a control plane needs bootstrap data and names none."
    )
    RELEASE_MISSING = needs_you(
        "ReleaseMissing", "No KubernetesRelease has the binaries for the machine's version and its host's architecture."
    )
    VERSION_SKEW = needs_you("VersionSkew", "The machine's version does not fit its cluster's.")
    SUBNETS_REFUSED = needs_you(
        "SubnetsRefused",
        "The cluster's pod or service subnet overlaps a network of the host, or the host has no address that fits "
        "the cluster.",
    )
    API_PROXY_UNSUPPORTED = needs_you(
        "ApiProxyUnsupported",
        "The cluster's nodes use the API proxy, which this host cannot run. Its agent is Intel's, or too old.",
    )
    NODE_EXISTS = needs_you(
        "NodeExists", "The cluster has a Node with the host's name, which this machine did not create."
    )

    # During the install.
    WAITING_FOR_DELIVERY = under_way(
        "WaitingForDelivery", "The install task is being sent to the host.", state="installing"
    )
    INSTALLING = under_way("Installing", "The install task is running on the host.", state="installing")
    INSTALL_FAILED = needs_you("InstallFailed", "A step of the install failed.", _RETRY, state="failed")
    INSTALL_TIMED_OUT = needs_you("InstallTimedOut", "A step of the install ran out of time.", _RETRY, state="failed")
    INSTALL_UNCERTAIN = needs_you(
        "InstallUncertain", "The install was begun, and how it ended is not known.", _RETRY, state="failed"
    )
    INSTALL_CANCELLED = needs_you("InstallCancelled", "The install was cancelled.", _RETRY, state="failed")
    WAITING_FOR_NODE = under_way(
        "WaitingForNode", "The install has ended, and the Node has not appeared yet.", state="installing"
    )
    NODE_NEVER_JOINED = needs_you(
        "NodeNeverJoined",
        "The install has ended, and no Node appeared in time.",
        NextCommand("To see what the install said", "host logs {host}"),
        _RETRY,
        state="failed",
    )

    # During an adoption.
    ADOPTING = under_way(
        "Adopting",
        "The host is being inspected, so that the machine can adopt the node that it runs.",
        state="adopting",
    )
    ADOPTION_FAILED = needs_you("AdoptionFailed", "The inspection of the host failed, so the node cannot be adopted.")
    NO_MATCHING_NODE = needs_you("NoMatchingNode", "No single Node of the cluster matches the host to be adopted.")
    NODE_TAKEN = needs_you("NodeTaken", "Another machine already has the Node to be adopted.")

    # Once the Node exists.
    CHECKING = under_way(
        "Checking",
        "The check that follows the install is running, or waits for the Node to be Ready.",
        state="checking",
        conditions=("Ready=False", "Checked=False"),
    )
    CHECK_FAILED = needs_you(
        "CheckFailed",
        "A test of the check that follows the install has failed. The check is being repeated.",
        NextCommand("To test the whole cluster", "cluster check {cluster}"),
        NextCommand("It is tested again by itself. To test it now", "machine retry {name}"),
        state="broken",
        conditions=("Ready=False", "Checked=False"),
    )
    PASSED = healthy(
        "Passed",
        "Every test of the check that follows the install passed. The condition keeps that result. An adopted "
        "machine is not checked.",
        conditions=("Checked=True",),
    )
    NOT_CHECKED = healthy(
        "NotChecked",
        "Some tests of the check could not be made, or the cluster has no pod network yet. The message says why.",
        conditions=("Checked=False",),
    )
    NODE_READY = healthy(
        "NodeReady", "The Node is Ready, and no test of the check that follows the install has failed."
    )
    NODE_NOT_READY = needs_you(
        "NodeNotReady", "The Node has joined, and is not Ready.", state="unready", summary="its node is not Ready"
    )
    NODE_MISSING = needs_you("NodeMissing", "The Node was deleted from the cluster.", _DELETE, state="unready")
    ADDRESS_CHANGED = needs_you(
        "AddressChanged", "The host no longer has the address of its node.", _DELETE_IF_RENUMBERED, state="changed"
    )
    API_PROXY_FAILING = needs_you(
        "ApiProxyFailing",
        "The host's agent cannot keep the API proxy or the virtual IP as they should be. The message says why.",
        state="broken",
    )
    SUBNET_IN_USE = needs_you(
        "SubnetInUse",
        "The host has a new network that overlaps the cluster's pod or service subnet.",
        _DELETE_IF_RENUMBERED,
        state="changed",
    )

    # After the machine was deleted.
    PROTECTED = needs_you(
        "Protected",
        "The machine was deleted, but it or its cluster is protected, on request or by default.",
        NextCommand("To let the deletion go on", "machine unprotect {name}"),
    )
    UPGRADE_RUNNING = under_way("UpgradeRunning", "The deletion waits for an upgrade's task on the host to end.")
    LAST_CONTROL_PLANE = needs_you(
        "LastControlPlane", "Without this machine the cluster would have no control plane, or none that is Ready."
    )
    QUORUM_AT_RISK = needs_you(
        "QuorumAtRisk",
        "Without this machine no majority of etcd's members would be healthy. A member counts as down while another "
        "operation has it.",
    )
    HOLDS_ENDPOINT = needs_you(
        "HoldsEndpoint",
        "Without this machine the cluster's API endpoint would be gone, because it leads only to this host. Or the "
        "endpoint is a name that the hub cannot resolve, and this machine started the cluster. Or the API proxy of "
        "some node knows no other control plane.",
    )
    ETCD_UNCHECKED = needs_you(
        "EtcdUnchecked",
        "The hub cannot tell whether etcd can spare the machine: the cluster or its kubeconfig was deleted, or the "
        "hub's login lacks `pods/exec` in `kube-system`.",
    )
    ETCD_SILENT = needs_you(
        "EtcdSilent", "The cluster's etcd or API server gave no answer. The hub asks again every 10 seconds."
    )
    DRAINING = under_way("Draining", "The machine's node is being drained.", state="draining")
    DRAIN_FAILED = needs_you(
        "DrainFailed",
        "The drain of the machine's node failed.",
        NextCommand("To drain it again", "machine delete {name}"),
    )
    LEAVING_ETCD = under_way("LeavingEtcd", "The machine's node has been asked to leave etcd.", state="cleaning")
    CLEANING = under_way("Cleaning", "The machine's host is being cleaned.", state="cleaning")
    HOST_PAUSED = needs_you("HostPaused", "The machine's host is not cleaned, because it is paused or held.")
    HOST_QUARANTINED = needs_you("HostQuarantined", "The machine's host could not be cleaned, and is quarantined.")
    WAITING_FOR_AGENT = under_way(
        "WaitingForAgent", "The machine's southbound host has yet to run the uninstall command.", state="cleaning"
    )
    DELETING_NODE = under_way("DeletingNode", "The machine's Node could not be deleted yet.", state="cleaning")

    # Cluster API's contract.
    PAUSED = under_way(
        "Paused",
        "The machine or its Cluster is paused. The condition is there only under Cluster API, or once the machine "
        "has had `cluster.x-k8s.io/paused`.",
        state="paused",
        conditions=("Paused=True",),
    )
    NOT_PAUSED = healthy("NotPaused", "Neither the machine nor its Cluster is paused.", conditions=("Paused=False",))

    @classmethod
    def caused_by_host(cls) -> tuple["MachineReason", ...]:
        """Give the reasons under which a machine waits for its host."""
        return cls.HOST_OFFLINE, cls.HOST_PAUSED, cls.HOST_QUARANTINED, cls.CLEANING, cls.WAITING_FOR_AGENT

    @classmethod
    def caused_by_cluster(cls) -> tuple["MachineReason", ...]:
        """Give the reasons under which a machine waits for its cluster."""
        return cls.CLUSTER_NOT_READY, cls.KUBECONFIG_MISSING, cls.WAITING_FOR_CONTROL_PLANE


class MachineEvent(StrEnum):
    """The reasons of Events about a machine or its host, other than those of its conditions."""

    VERSION_CHOSEN = "VersionChosen"
    POD_NETWORK_FAILED = "PodNetworkFailed"
    CLEANED = "Cleaned"
