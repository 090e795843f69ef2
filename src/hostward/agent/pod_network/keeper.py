"""A host that has never been on such a network does not even load the rest."""

from typing import TYPE_CHECKING

from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

if TYPE_CHECKING:
    from hostward.wire.pod_network import Document


class PodNetwork:
    def __init__(self) -> None:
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
            await in_thread(overlay.keep, self._document.network)
            self._failed = False

    def is_due(self) -> bool:
        """At boot the host's address may come after the agent."""
        return self._failed
