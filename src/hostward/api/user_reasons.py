"""The reasons of a HostUser's Ready condition."""

from hostward.api.reasons import NextCommand, Reason, healthy, needs_you, under_way

_AUDIT = NextCommand("To see each host", "user audit {name}")


class HostUserReason(Reason):
    """Why a HostUser is or is not in effect. If hosts report several problems, Ready shows the most common."""

    CONFIRMED = healthy("Confirmed", "The user is in effect on all of its hosts.")
    NO_HOSTS = healthy("NoHosts", "The user applies to no host.")
    PENDING = under_way("Pending", "A host has yet to confirm the account, or to remove it.", _AUDIT, state="syncing")
    EXPIRED = healthy("Expired", "The time in `spec.expiresAt` has passed.", state="ended", conditions=("Ready=False",))
    BAD_KEY = needs_you("BadKey", "A key cannot be read, and is left out. The other keys work.", _AUDIT, state="failed")
    UNREADABLE = needs_you(
        "Unreadable", "The resource has a value that cannot be read, and grants nothing.", _AUDIT, state="failed"
    )
    NO_FREE_UID = needs_you("NoFreeUID", "All UIDs have been allocated.", _AUDIT, state="failed")
    CONFLICT = needs_you(
        "Conflict",
        "The login, UID, group or home already belongs to the host, or the login is another user's login or group.",
        _AUDIT,
        state="failed",
    )
    LOGIN_IN_USE = needs_you(
        "LoginInUse",
        "An earlier account of that name still runs a process. Revoke the user again without `--keep-logins`, and "
        "then add it.",
        _AUDIT,
        state="failed",
    )
    LOGINS_NOT_ENDED = needs_you(
        "LoginsNotEnded",
        "The account lost access or expired, and one of its processes survived being killed. The agent keeps trying.",
        _AUDIT,
        state="failed",
    )
    NO_SSHD = needs_you(
        "NoSshd", "The host has no sshd. The agent continues by itself once sshd is installed.", _AUDIT, state="failed"
    )
    SSHD_NOT_RUNNING = needs_you("SshdNotRunning", "sshd is not running on the host.", _AUDIT, state="failed")
    SSHD_CONFIG_BAD = needs_you("SshdConfigBad", "sshd rejects the host's configuration.", _AUDIT, state="failed")
    SSHD_NOT_RELOADED = needs_you("SshdNotReloaded", "The reload of sshd failed.", _AUDIT, state="failed")
    SSHD_IGNORES_DROP_IN = needs_you(
        "SshdIgnoresDropIn",
        "`sshd_config` lacks the `Include` of Hostward's drop-in file, so other keys may open an existing account.",
        _AUDIT,
        state="failed",
    )
    SSHD_OVERRIDDEN = needs_you(
        "SshdOverridden",
        "An earlier `Match` block overrides Hostward's sshd settings, so other keys may open an existing account.",
        _AUDIT,
        state="failed",
    )
    SSHD_REFUSES = needs_you(
        "SshdRefuses",
        "An sshd setting, such as `AllowGroups`, keeps the account out. The message names the setting.",
        _AUDIT,
        state="failed",
    )
    SSHD_REFUSES_KEY = needs_you(
        "SshdRefusesKey",
        "`PubkeyAcceptedAlgorithms`, `RequiredRSASize` or `RevokedKeys` rules out a key. The user's other keys work.",
        _AUDIT,
        state="failed",
    )
    NO_SUDO = needs_you("NoSudo", "The user has `spec.sudo`, and the host has no sudo.", _AUDIT, state="failed")
    SUDO_REFUSED = needs_you(
        "SudoRefused", "`visudo` rejects the sudo rule. An expiry needs sudo 1.8.20 or sudo-rs.", _AUDIT, state="failed"
    )
    SUDO_IGNORES_FOLDER = needs_you(
        "SudoIgnoresFolder", "The host's `sudoers` does not include `/etc/sudoers.d`.", _AUDIT, state="failed"
    )
    TOOL_MISSING = needs_you("ToolMissing", "The host lacks a program that the agent needs.", _AUDIT, state="failed")
    NOT_UNDERSTOOD = needs_you(
        "NotUnderstood", "The agent cannot use what it was sent for this user.", _AUDIT, state="failed"
    )
    HELD = needs_you(
        "Held", "The hub was restored, and the user may have been revoked since the backup.", _AUDIT, state="failed"
    )
    TOO_MANY = needs_you("TooMany", "The host is at its limit of users or keys.", _AUDIT, state="failed")
    CLEANING = under_way("Cleaning", "The host is being taken back from the team.", _AUDIT, state="syncing")
    FAILED = needs_you("Failed", "The host reports some other error.", _AUDIT, state="failed")
