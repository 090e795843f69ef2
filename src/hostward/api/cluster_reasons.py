"""The reasons of a HostwardCluster's conditions."""

from enum import StrEnum

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_NOT_REACHED = ("Ready=False", "Reachable=False")
_NOT_PROVISIONED = ("Provisioned=False",)
_NOT_ENFORCED = ("NetworkPolicyEnforced=False",)
_NOT_HELD = ("VirtualIPHeld=False",)
_GIVE_KUBECONFIG = NextCommand("To give it one", "cluster add {name} --cluster-kubeconfig FILE")
_UPGRADE_AGENTS = NextCommand("To upgrade the agents", "agents upgrade --all", for_administrator=True)


class ClusterReason(Reason):
    """Why a cluster is or is not reachable, provisioned and enforcing its network policies."""

    # Whether the hub can reach it. Under Cluster API the condition is Reachable, and otherwise Ready.
    REACHABLE = healthy(
        "Reachable", "The hub can reach the cluster's API server.", conditions=("Ready=True", "Reachable=True")
    )
    UNREACHABLE = needs_you(
        "Unreachable",
        "The hub cannot reach the cluster's API server.",
        NextCommand("If its address or login has changed", "cluster add {name} --cluster-kubeconfig FILE"),
        state="unreachable",
        conditions=_NOT_REACHED,
    )
    KUBECONFIG_MISSING = needs_you(
        "KubeconfigMissing",
        "The Secret with the cluster's kubeconfig does not exist.",
        _GIVE_KUBECONFIG,
        state="unreachable",
        conditions=_NOT_REACHED,
    )
    KUBECONFIG_REFUSED = needs_you(
        "KubeconfigRefused",
        "The hub will not use the cluster's kubeconfig. The message says why.",
        _GIVE_KUBECONFIG,
        state="unreachable",
        conditions=_NOT_REACHED,
    )
    CLUSTER_CHANGED = needs_you(
        "ClusterChanged",
        "An API server answers at the address, but it belongs to another cluster, or etcd has lost its data.",
        NextCommand("If its kubeconfig leads to the wrong cluster", "cluster add {name} --cluster-kubeconfig FILE"),
        NextCommand("Restore its etcd. Or, if it was rebuilt on purpose", "cluster accept {name}"),
        NextCommand("To give it up", "cluster delete {name}"),
        state="changed",
        conditions=_NOT_REACHED,
    )

    # Provisioning and deletion.
    PROVISIONED = healthy(
        "Provisioned",
        "The hub has provisioned the cluster, and its first node has joined. Under Cluster API: the cluster has an "
        "endpoint.",
        conditions=("Provisioned=True", "Ready=True"),
    )
    WAITING_FOR_CLUSTER = needs_you("WaitingForCluster", "The Cluster API Cluster that owns it does not exist.")
    WAITING_FOR_ENDPOINT = needs_you(
        "WaitingForEndpoint", "Neither it nor its Cluster API Cluster has `spec.controlPlaneEndpoint`."
    )
    STARTING = under_way(
        "Starting",
        "The first control plane has yet to start the cluster.",
        state="starting",
        conditions=_NOT_PROVISIONED,
    )
    BLOCKED = needs_you(
        "Blocked",
        "The hub cannot set up the cluster's CA, its own login or the pod network. The message says why.",
        conditions=_NOT_PROVISIONED,
    )
    DELETING = under_way(
        "Deleting",
        "The cluster is being deleted. If the hub provisioned it, it waits for its machines to go.",
        state="deleting",
        conditions=("Provisioned=False", "Ready=False"),
    )
    PROTECTED = needs_you(
        "Protected",
        "The cluster was deleted, but it or one of its machines is protected. Only this reason of `Provisioned` "
        "shows on a cluster that the hub did not provision.",
        NextCommand("To let the deletion go on", "cluster unprotect {name}"),
        conditions=_NOT_PROVISIONED,
    )

    # Warnings about the endpoint of a cluster that the hub provisioned. They do not make it unhealthy.
    ADDRESS_MAY_CHANGE = healthy(
        "AddressMayChange",
        "The endpoint, or the address of a control plane, is one that a host has only on a DHCP lease.",
        conditions=("EndpointAtRisk=True",),
    )
    ONE_HOSTS_ADDRESS = healthy(
        "OneHostsAddress",
        "The endpoint is the address of one of several control planes.",
        conditions=("EndpointAtRisk=True",),
    )
    NOT_SEEN = healthy("NotSeen", "The hub knows of no risk to the endpoint.", conditions=("EndpointAtRisk=False",))

    # The virtual IP, as the control planes' hosts report their addresses.
    VIRTUAL_IP_HELD = healthy(
        "VirtualIPHeld", "One control plane holds the virtual IP.", conditions=("VirtualIPHeld=True",)
    )
    VIRTUAL_IP_SETTLING = healthy(
        "VirtualIPSettling",
        "For less than three minutes, no control plane or more than one has reported the virtual IP. That is usual "
        "when it moves.",
        conditions=_NOT_HELD,
    )
    VIRTUAL_IP_UNKNOWN = healthy(
        "VirtualIPUnknown",
        "No control plane that is online holds the virtual IP, and some are offline.",
        conditions=_NOT_HELD,
    )
    VIRTUAL_IP_NOT_HELD = needs_you(
        "VirtualIPNotHeld", "No control plane holds the virtual IP.", state="broken", conditions=_NOT_HELD
    )
    VIRTUAL_IP_CONFLICT = needs_you(
        "VirtualIPConflict",
        "Several control planes hold the virtual IP, because VRRP does not pass between them.",
        state="broken",
        conditions=_NOT_HELD,
    )

    # Network policies on the default pod network.
    ENFORCED = healthy(
        "Enforced",
        "Every node has reported that it enforces network policies.",
        conditions=("NetworkPolicyEnforced=True",),
    )
    DISABLED = healthy(
        "Disabled", "The cluster's `spec.networkPolicy` switches enforcement off.", conditions=_NOT_ENFORCED
    )
    NOT_SWITCHED_ON = needs_you(
        "NotSwitchedOn",
        "The cluster held policies before Hostward enforced any, and waits for `cluster enforce-policies`.",
        NextCommand("To list the policies", "cluster enforce-policies {name} --dry-run"),
        NextCommand("To enforce them", "cluster enforce-policies {name}"),
        state="unenforced",
        conditions=_NOT_ENFORCED,
    )
    POLICIES_UNREAD = needs_you(
        "PoliciesUnread",
        "The hub cannot reach the cluster to find out whether it holds policies.",
        state="unenforced",
        conditions=_NOT_ENFORCED,
    )
    ENFORCER_STARTING = under_way(
        "EnforcerStarting", "Some nodes have yet to start their enforcers.", conditions=_NOT_ENFORCED
    )
    ENFORCER_STOPPING = under_way(
        "EnforcerStopping", "Some nodes have yet to remove their enforcers.", conditions=_NOT_ENFORCED
    )
    AGENT_TOO_OLD = needs_you(
        "AgentTooOld",
        "Some nodes enforce nothing, because their agents are too old.",
        _UPGRADE_AGENTS,
        state="unenforced",
        conditions=_NOT_ENFORCED,
    )
    ENFORCER_FAILING = needs_you(
        "EnforcerFailing",
        "The enforcer of some nodes has a fault. The message names it.",
        NextCommand("To test each node", "cluster check {name}"),
        state="unenforced",
        conditions=_NOT_ENFORCED,
    )

    # After a restore of the hub.
    DRAINED_SINCE = needs_you(
        "DrainedSince",
        "A node was taken out of service after the backup, and stays so.",
        state="held",
        conditions=("Held=True",),
    )
    UNCHECKABLE = needs_you(
        "Uncheckable", "The cluster has a hold that this hub cannot read.", state="held", conditions=("Held=True",)
    )
    RESUMED = healthy("Resumed", "The hold has ended.", conditions=("Held=False",))

    # The cluster agent, during an AgentMove.
    MOVED = healthy("Moved", "The cluster agent has connected at the hub's new address.", conditions=("Moved=True",))
    TOLD = under_way(
        "Told",
        "The cluster agent has stored the new address. The message says why that does not work yet.",
        state="moving",
        conditions=("Moved=False",),
    )
    NOT_TOLD = under_way(
        "NotTold", "The cluster agent does not have the new address yet.", state="moving", conditions=("Moved=False",)
    )

    # Cluster API's contract.
    PAUSED = under_way(
        "Paused",
        "The cluster or its Cluster API Cluster is paused. The condition is there only under Cluster API, or once "
        "the cluster has had `cluster.x-k8s.io/paused`.",
        state="paused",
        conditions=("Paused=True",),
    )
    NOT_PAUSED = healthy(
        "NotPaused", "Neither the cluster nor its Cluster API Cluster is paused.", conditions=("Paused=False",)
    )


class ClusterEvent(StrEnum):
    """The reasons of a cluster's Events, other than those of its conditions."""

    NODE_DELETED = "NodeDeleted"
    CHECK_PODS_LEFT = "CheckPodsLeft"
