"""Applies the `network-policy` setting. The rest is imported on first use, to save memory on other hosts."""

import asyncio
import time
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.files import read_or_empty
from hostward.base.json_text import decode_json
from hostward.wire.protocol import ENFORCER_UNIT

if TYPE_CHECKING:
    from hostward.wire.network_policy import Document

_UNIT_FILE = Path("/etc/systemd/system") / ENFORCER_UNIT
_RETRY_SECONDS = 10
"""How often the agent tries again to start an enforcer that does not run."""


class EnforcerApplier:
    """The `SettingApplier` that keeps the enforcer's service running, and reports its status."""

    def __init__(self) -> None:
        self._document: Document | None = None
        self._lock = asyncio.Lock()
        self._status_text = ""
        self._applied_at = 0.0

    def take(self, document: bytes) -> None:
        from hostward.wire import network_policy

        found = decode_json(document, type=network_policy.Document)
        if found.version > network_policy.VERSION:
            raise HostwardError(f"The policy setting has version {found.version}. Install the agent from this hub.")
        self._document = found

    async def apply(self, unsaved: str) -> bytes | None:
        async with self._lock:
            if self._document is None or self._document.left_to_clean_up:
                await _keep_existing_enforcer()
                return None
            from hostward.agent.pod_network import enforcer_service

            if self._document.enforcement is None:
                await in_thread(enforcer_service.remove)
                return None
            self._status_text, self._applied_at = read_or_empty(enforcer_service.STATUS), time.monotonic()
            return msgspec.json.encode(await in_thread(enforcer_service.apply, self._document.enforcement))

    async def load_first_rules(self) -> None:
        """Return once a new pod would be subject to policies, if this host is to enforce them."""
        if not (self._document and self._document.enforcement):
            return
        from hostward.agent.pod_network import enforcer_service

        async with self._lock:
            state = await in_thread(enforcer_service.apply, self._document.enforcement)
            if not enforcer_service.has_rules():
                raise HostwardError(f"Pods would start without their network policies. {state.status.message}")

    def is_due(self) -> bool:
        if not (self._document and self._document.enforcement):
            return False
        from hostward.agent.pod_network.enforcer_service import STATUS

        text = read_or_empty(STATUS)
        return text != self._status_text or (not text and time.monotonic() - self._applied_at > _RETRY_SECONDS)


async def _keep_existing_enforcer() -> None:
    """Keep an enforcer startable that the hub no longer configures, as on a node that Hostward has let go."""
    if _UNIT_FILE.exists():
        from hostward.agent.pod_network import enforcer_service

        await in_thread(enforcer_service.follow_agent)
