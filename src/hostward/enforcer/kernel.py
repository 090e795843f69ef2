"""Keeps a ruleset loaded in the kernel, also after another program has flushed it."""

import contextlib
import subprocess
import threading
import time
from pathlib import Path

from hostward.base.errors import describe
from hostward.base.files import read_or_empty, write_atomic
from hostward.base.text import shortened
from hostward.enforcer.tables import Handles, TableProbe
from hostward.wire.network_policy import TABLES, Reason, Status

_WATCH_SECONDS = 0.02
"""How often the watching thread asks the kernel whether the tables still exist."""
_CHECK_SECONDS = 2
"""How often `nft` is asked the same. That check reports problems, and also works where the thread's question fails."""
_RELOAD_SECONDS = 60
"""How often the rules are loaded regardless. The checks see only that the tables exist, and not what is in them."""
_LARGE_RULESET = 32 * 1024
"""Rules with more characters than this take noticeably longer to load than the rules that deny everything."""
_BRIDGE_SYSCTL = "/proc/sys/net/bridge/bridge-nf-call-iptables"


class Kernel:
    """The enforcer's rules in the kernel. The main thread calls `ensure_loaded`, and another runs `watch_tables`."""

    def __init__(self, saved_rules: Path, *, deny_all: str) -> None:
        """`saved_rules` is a file that survives a restart of this process, but not a reboot."""
        self.rules = saved_rules.read_text() if saved_rules.exists() else ""
        """The rules to keep loaded. Empty while there have never been any."""
        self.problem: Status | None = None
        self._saved_rules = saved_rules
        self._deny_all = deny_all
        self._loaded = ""
        self._probe = TableProbe()
        self._handles: Handles = ()
        self._lock = threading.Lock()
        self._next_check = self._next_reload = 0.0

    def ensure_loaded(self, rules: str) -> None:
        """Load the rules if they are new or have gone. If nft rejects them, the earlier ones stay in force."""
        now = time.monotonic()
        if not rules or (rules == self.rules and now < self._next_check):
            return
        self.rules, self._next_check = rules, now + _CHECK_SECONDS
        try:
            if rules != self._loaded or now >= self._next_reload or not _has_tables():
                with self._lock:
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

    def watch_tables(self) -> None:
        """Put the rules back as soon as another program deletes or replaces a table. This never returns.

        It has its own thread so that it does not wait while the main thread compiles a large cluster's policies.
        """
        while True:
            try:
                with self._lock:
                    self._restore_tables()
                time.sleep(_WATCH_SECONDS)
            except (OSError, subprocess.SubprocessError):  # `ensure_loaded` meets the same failure, and reports it
                time.sleep(_CHECK_SECONDS)

    def _restore_tables(self) -> None:
        if not self._loaded:
            return
        handles = self._probe.handles()
        is_missing = None in handles
        if is_missing and len(self._loaded) > _LARGE_RULESET:
            _nft("-f", "-", given=self._deny_all)
        if is_missing or handles != self._handles:
            self._load(self._loaded)

    def _load(self, rules: str) -> None:
        _nft("-f", "-", given=rules)
        with contextlib.suppress(OSError):
            self._handles = self._probe.handles()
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
