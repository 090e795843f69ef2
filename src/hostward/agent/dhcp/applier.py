"""Applies the `dhcp` setting. The rest of the package is imported on first use, to save memory on other hosts."""

from typing import TYPE_CHECKING

import msgspec

from hostward.agent import nics
from hostward.agent.dhcp.paths import RUNNING
from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json

if TYPE_CHECKING:
    from hostward.wire.dhcp import Document


class DhcpApplier:
    """The `SettingApplier` for DHCP. It is due when dnsmasq stops, or when a served interface's addresses change."""

    def __init__(self) -> None:
        self._document: Document | None = None
        self._observed: object = None

    def take(self, document: bytes) -> None:
        from hostward.wire import dhcp

        found = decode_json(document, type=dhcp.Document)
        if found.version > dhcp.VERSION:
            raise HostwardError(f"The hub's DHCP setting has version {found.version}. Install the agent from this hub.")
        self._document = found

    async def apply(self, unsaved: str) -> bytes | None:
        if self._document is None:
            return None
        from hostward.agent.dhcp import service

        addresses = nics.addresses_by_name()
        try:
            return msgspec.json.encode(await in_thread(service.apply, self._document, addresses))
        finally:
            self._observed = self._observe(addresses)

    def is_due(self) -> bool:
        return bool(self._document and self._document.networks) and self._observed != self._observe(
            nics.addresses_by_name()
        )

    def _observe(self, addresses: dict[str, list[str]]) -> object:
        networks = self._document.networks if self._document else ()
        return RUNNING.exists(), [addresses.get(each.interface) for each in networks]
