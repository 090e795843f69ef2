"""Applies the `pod-network` setting. The rest is imported on first use, to save memory on other hosts."""

from typing import TYPE_CHECKING

from hostward.agent.pod_network.enforcer_applier import EnforcerApplier
from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

if TYPE_CHECKING:
    from hostward.wire.pod_network import Document


class PodNetworkApplier:
    """The `SettingApplier` for the default pod network. A new node gets its network only after its policy rules."""

    def __init__(self, enforcer: EnforcerApplier) -> None:
        self._enforcer = enforcer
        self._document: Document | None = None
        self._failed = False

    def take(self, document: bytes) -> None:
        from hostward.wire import pod_network

        found = decode_json(document, type=pod_network.Document)
        if found.version > pod_network.VERSION:
            raise HostwardError(f"The pod network has version {found.version}. Install the agent from this hub.")
        self._document = found

    async def apply(self, unsaved: str) -> None:
        if self._document is not None:
            from hostward.agent.pod_network import overlay

            self._failed = True
            if self._document.network and not overlay.lets_pods_start():
                await self._enforcer.load_first_rules()
            await in_thread(overlay.apply, self._document.network)
            self._failed = False

    def is_due(self) -> bool:
        """Return whether the last apply failed. At boot, the host may get its address after the agent has started."""
        return self._failed
