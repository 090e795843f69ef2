"""Keeps a ruleset loaded in the kernel, also after another program has flushed it."""

import contextlib
import subprocess
import time
from pathlib import Path

from hostward.base.errors import describe
from hostward.base.files import read_or_empty, write_atomic
from hostward.base.text import shortened
from hostward.wire.network_policy import TABLES, Reason, Status

_LOOK_SECONDS = 2
_RELOAD_SECONDS = 60
"""A look sees only that the tables are there, and not what is in them."""
_BRIDGE_SYSCTL = "/proc/sys/net/bridge/bridge-nf-call-iptables"


class Kernel:
    def __init__(self, saved_rules: Path) -> None:
        """`saved_rules` outlasts this process, and not a reboot. A restart takes its rules from there."""
        self.rules = saved_rules.read_text() if saved_rules.exists() else ""
        """The rules to keep loaded. Empty while there have never been any."""
        self.problem: Status | None = None
        self._saved_rules = saved_rules
        self._loaded = ""
        self._next_look = self._next_reload = 0.0

    def keep(self, rules: str) -> None:
        """Load the rules if they are new or have gone. If nft rejects them, the earlier ones stay in force."""
        now = time.monotonic()
        if not rules or (rules == self.rules and now < self._next_look):
            return
        self.rules, self._next_look = rules, now + _LOOK_SECONDS
        try:
            if rules != self._loaded or now >= self._next_reload or not _has_tables():
                self._load(rules)
                self._next_reload = now + _RELOAD_SECONDS
        except (OSError, subprocess.SubprocessError) as error:
            self.problem = Status(Reason.RULES_REJECTED, f"nft cannot load the rules: {_cause_of(error)}.")
            return
        self.problem = None
        if read_or_empty(_BRIDGE_SYSCTL) != "1":
            self.problem = Status(
                Reason.BRIDGE_NOT_FILTERED,
                "Traffic between the node's own pods is not filtered. On its host, run: "
                "modprobe br_netfilter && sysctl net.bridge.bridge-nf-call-iptables=1",
            )

    def _load(self, rules: str) -> None:
        _nft("-f", "-", given=rules)
        if rules != self._loaded:
            with contextlib.suppress(OSError):  # with /run full, a restart must not bring older rules back
                self._saved_rules.unlink(missing_ok=True)
                write_atomic(self._saved_rules, rules)
        self._loaded = rules


def _has_tables() -> bool:
    listed = _nft("list", "tables").splitlines()
    return all(f"table {table}" in listed for table in TABLES)


def _nft(*arguments: str, given: str = "") -> str:
    command = ["nft", *arguments]
    return subprocess.run(command, input=given, capture_output=True, text=True, errors="replace", check=True).stdout


def _cause_of(error: Exception) -> str:
    if isinstance(error, subprocess.CalledProcessError) and error.stderr:
        return shortened(" ".join(str(error.stderr).splitlines()[:2]), 300)
    return describe(error)
