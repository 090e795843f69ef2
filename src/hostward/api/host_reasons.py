"""The reasons of a Host's conditions and Events."""

from enum import StrEnum

from hostward.api.reasons import NextCommand, Reason, ReasonDetails, healthy, needs_you, offline, under_way


def _administrator(purpose: str, words: str) -> NextCommand:
    return NextCommand(purpose, words, for_administrator=True)


_RETRY = _administrator("After mending that", "host retry {name}")
_REMOVE = _administrator("To remove it", "host retire {name}")
_REMOVE_INSTALL = _administrator("To remove what is installed on it", "host release {name} --clean")
_FREE_AS_IT_IS = _administrator("To free it as it is", "host release {name}")
_CLEAN_AGAIN = _administrator("After removing that by hand", "host release {name} --clean")
_PASS_ON = _administrator("To let any team have it, with all that", "host release {name}")
_SHOW_FACTS = NextCommand("To see its facts", "host show {name}")
_WHILE_OFFLINE = (
    NextCommand("To see what runs there", "topology impact {name}"),
    _administrator("If it is gone for good", "host retire {name}"),
)
_READY = ("Ready=True",)
_SHUTDOWN_LIMITED = ("ShutdownLimited=True",)


def _warning(text: str, meaning: str, conditions: tuple[str, ...], summary: str = "") -> ReasonDetails:
    return needs_you(text, meaning, _SHOW_FACTS, state="warning", conditions=conditions, summary=summary)


class HostReason(Reason):
    """Why a Host's condition is true or false."""

    AVAILABLE = healthy("Available", "The host is online and clean, and a team may take it.")
    CLAIMED = healthy("Claimed", "A pool holds the host idle, or for a machine whose install has not begun.")
    INSTALLING = under_way(
        "Installing", "A node is being installed on the host.", state="installing", conditions=_READY
    )
    RUNNING = healthy("Running", "The host runs a node.")
    DRAINING = under_way(
        "Draining",
        "The host's machine was deleted, and its node is being drained.",
        state="draining",
        conditions=_READY,
    )
    NOT_APPROVED = needs_you(
        "NotApproved",
        "The host has enrolled, and gets no work until an administrator approves it.",
        NextCommand("To check that it is yours", "host show {name}"),
        _administrator("To let it be given work", "host approve {name}"),
        state="new",
        summary="waits to be approved",
    )
    REVOKED = needs_you(
        "Revoked", "The hub refuses the host's key or token.", _REMOVE, state="revoked", summary="its key is revoked"
    )
    OFFLINE = offline(
        "Offline", "The host's agent is not connected.", *_WHILE_OFFLINE, conditions=("Ready=False", "Connected=False")
    )
    INSTALL_FAILED = needs_you("InstallFailed", "The install of the host's machine has failed.", _RETRY, state="failed")
    CLEANING = under_way(
        "Cleaning", "The host's install is being undone, or the host is being examined for data.", state="cleaning"
    )
    RELEASING = under_way("Releasing", "The host waits for its deleted machine to go.", state="cleaning")

    # The reasons for the phase Quarantined.
    CLEAN_UP_FAILED = needs_you(
        "CleanUpFailed",
        "The clean-up has failed, so a team's files may still be on the host.",
        _RETRY,
        _FREE_AS_IT_IS,
        state="dirty",
        summary="clean-up failed",
    )
    NODE_FOUND = needs_you(
        "NodeFound",
        "The host has a Kubernetes node that no machine accounts for. It must not pass to another team.",
        NextCommand("If the node is in a cluster of yours, to adopt it", "machine adopt"),
        _administrator("To remove the node and delete its volumes' data", "host wipe {name}"),
        _PASS_ON,
        state="kept",
    )
    DATA_FOUND = needs_you(
        "DataFound",
        "The host has data that pods or a team's users wrote, or a team's images. It must not pass to another team.",
        _administrator("To delete the data", "host wipe {name}"),
        _CLEAN_AGAIN,
        _PASS_ON,
        state="kept",
    )
    ACCOUNTS_FOUND = needs_you(
        "AccountsFound",
        "The host has SSH accounts that Hostward made and no longer has a record of.",
        _CLEAN_AGAIN,
        _PASS_ON,
        state="kept",
    )
    RETIRING = needs_you("Retiring", "`hostward host retire` was begun and has not finished.", _REMOVE, state="held")
    UNREACHABLE = offline(
        "Unreachable", "The host needs a clean-up and is offline. It is cleaned when it is back.", *_WHILE_OFFLINE
    )
    CLAIM_ORPHANED = needs_you(
        "ClaimOrphaned",
        "The host's machine or pool does not exist, as after a restore. The host may be a working node, so the hub"
        " does not clean it.",
        _REMOVE_INSTALL,
        state="held",
        summary="what holds it does not exist",
    )
    LEFT_OVER = needs_you(
        "LeftOver",
        "The host has an install or data from a claim that the hub does not know. It was retired and enrolled again,"
        " or the store was restored.",
        _REMOVE_INSTALL,
        state="dirty",
        summary="an earlier install is still on it",
    )
    UNCHECKED = needs_you(
        "Unchecked",
        "The host runs Intel's agent, which does not report whether an uninstall worked.",
        _FREE_AS_IT_IS,
        state="dirty",
        summary="its uninstall is not checked",
    )

    CONNECTED = healthy("Connected", "The host's agent is connected.", conditions=("Connected=True",))

    # Warnings.
    CLOCK_SKEW = _warning(
        "ClockSkew",
        "The host's clock is too far from the hub's. Installs wait until it is set.",
        ("Ready=False", "ClockSkew=True"),
        "its clock is wrong",
    )
    CLONED = _warning(
        "Cloned",
        "The hub refused a copy of the host's key in the last 15 minutes.",
        ("Cloned=True",),
        "a copy of its key was refused",
    )
    DUPLICATE_HARDWARE = _warning(
        "DuplicateHardware",
        "Another host has the same UUID, serial number or machine id. Teams are not shown this condition.",
        ("DuplicateHardware=True",),
        "it has another host's UUID, serial number or machine id",
    )
    FILES_DAMAGED = _warning("FilesDamaged", "The agent could not read some of its own files.", ("FilesDamaged=True",))
    SHUTDOWN_OFF = _warning(
        "Off", "The kubelet holds no lock with logind, so pods get no time to stop at a shutdown.", _SHUTDOWN_LIMITED
    )
    SHUTDOWN_CAPPED = _warning(
        "Capped", "logind gives pods less time at a shutdown than the kubelet asked for.", _SHUTDOWN_LIMITED
    )
    NO_LOGIND = _warning(
        "NoLogind", "The host has no systemd-logind or no D-Bus, so graceful shutdown is off.", _SHUTDOWN_LIMITED
    )
    NOT_SEEN = healthy(
        "NotSeen",
        "The hub has seen no such problem.",
        conditions=(
            "ClockSkew=False",
            "Cloned=False",
            "DuplicateHardware=False",
            "FilesDamaged=False",
            "ShutdownLimited=False",
        ),
    )

    # The condition Moved is there only while an AgentMove exists, once the agent has answered.
    MOVED = healthy("Moved", "The agent has connected at the AgentMove's address.", conditions=("Moved=True",))
    TOLD = healthy(
        "Told",
        "The agent has stored the AgentMove's address, and uses the old one until the new one works.",
        conditions=("Moved=False",),
    )
    NOT_TOLD = healthy(
        "NotTold", "The agent could not take the AgentMove's address. It may be too old.", conditions=("Moved=False",)
    )


class HostEvent(StrEnum):
    """The reasons of Events about a host. A quarantine or a warning has an Event with its own reason too."""

    CLAIMED = "Claimed"
    GIVEN_BACK = "GivenBack"
    RELEASE_REFUSED = "ReleaseRefused"
    SETTING_FAILED = "SettingFailed"
    UNINSTALL_ASKED = "UninstallAsked"
    INSTALL_MISSING = "InstallMissing"
    """This one is recorded on the host's machine."""

    # These record who has changed the host.
    REVOKED = "Revoked"
    RELEASED = "Released"
    WIPED = "Wiped"
    KEPT = "Kept"
    RETIRED = "Retired"
