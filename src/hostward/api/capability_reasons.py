"""The reasons of a ClusterCapability's conditions."""

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_STATUS = NextCommand("To see what the agent last said", "capability status {capability} --cluster {cluster}")
_MANIFEST = NextCommand("For its agent's manifest", "capability manifest --cluster {cluster} --image IMAGE")
_UNINSTALL_LOG = NextCommand("For its log", "capability uninstall-status {capability} --cluster {cluster}")


class ClusterCapabilityReason(Reason):
    """Why a capability does or does not run.

    The cluster agent reports every condition but Ready. When one of those is False, Ready takes its reason, unless it
    has one of its own.
    """

    RUNNING = healthy("Running", "The capability runs with the current settings.")
    CLUSTER_MISSING = needs_you("ClusterMissing", "The cluster does not exist, or is being deleted.", _STATUS)
    DUPLICATE = needs_you("Duplicate", "Another resource is in force for this capability in the cluster.", _STATUS)
    NO_AGENT = needs_you("NoAgent", "The cluster has no cluster agent yet.", _MANIFEST, _STATUS)
    AGENT_OFFLINE = needs_you("AgentOffline", "The cluster agent is offline.", _STATUS)
    SYNCING = under_way(
        "Syncing",
        "The cluster agent has yet to confirm the settings, or to start the capability.",
        _STATUS,
        state="syncing",
    )
    INVALID_CONFIG = needs_you(
        "InvalidConfig", "`spec.config` is invalid. The agent keeps its previous settings.", _STATUS
    )
    UNKNOWN_CAPABILITY = needs_you("UnknownCapability", "The hub has no capability of that name.", _STATUS)
    AGENT_REFUSED = needs_you(
        "AgentRefused", "The cluster agent rejects the settings, and keeps its previous ones.", _STATUS
    )
    AGENT_TOO_OLD = needs_you(
        "AgentTooOld", "The cluster agent is too old to have this capability.", _MANIFEST, _STATUS
    )
    UNINSTALLING = under_way(
        "Uninstalling", "The capability is being uninstalled.", _UNINSTALL_LOG, _STATUS, state="deleting"
    )
    UNINSTALL_FAILED = needs_you(
        "UninstallFailed", "A step of the uninstall failed. The hub tries again.", _UNINSTALL_LOG, _STATUS
    )
    UNINSTALLED = healthy("Uninstalled", "The uninstall is complete.", state="ended", conditions=("Ready=False",))
    START_FAILED = needs_you(
        "StartFailed",
        "The capability could not start, or crashed. The agent starts it again within 30 seconds.",
        _STATUS,
        conditions=("Ready=False", "Started=False"),
    )
    WATCHING = healthy("Watching", "The capability is up to date with the cluster.", conditions=("Current=True",))
    STARTING = under_way(
        "Starting",
        "The capability has yet to list the cluster's objects.",
        _STATUS,
        state="syncing",
        conditions=("Ready=False", "Current=False"),
    )
    NOT_WATCHING = needs_you(
        "NotWatching", "The capability cannot watch the cluster.", _STATUS, conditions=("Ready=False", "Current=False")
    )
    TOO_LARGE = needs_you(
        "TooLarge",
        "Topology: the cluster has more objects than the limit.",
        _STATUS,
        conditions=("Ready=False", "Current=False"),
    )
    KIND_FORBIDDEN = needs_you(
        "KindForbidden",
        "Topology: the agent may not read a kind. `Current` is False too if it may read none.",
        _STATUS,
        conditions=("Ready=False", "Current=False", "Complete=False"),
    )
    KIND_MISSING = needs_you(
        "KindMissing",
        "Topology: the cluster does not serve a kind.",
        _STATUS,
        conditions=("Ready=False", "Complete=False"),
    )
    ALL_KINDS = healthy("AllKinds", "Topology: the agent reads every kind.", conditions=("Complete=True",))
    AS_CONFIGURED = healthy(
        "AsConfigured", "Topology: the agent reads every kind that the settings ask for.", conditions=("Complete=True",)
    )
    LISTENING = healthy("Listening", "Node state: the server answers.", conditions=("Serving=True",))
