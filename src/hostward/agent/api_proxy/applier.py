"""Applies the `api-proxy` setting. The rest is imported on first use, to save memory on other hosts."""

import os
from typing import TYPE_CHECKING

import msgspec

from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.wire.protocol import API_PROXY_SERVERS_FILE

if TYPE_CHECKING:
    from hostward.wire.api_proxy import Document


class ApiProxyApplier:
    """The `SettingApplier` for the API proxy. It does nothing until an install has written the list of servers."""

    def __init__(self) -> None:
        self._document: Document | None = None
        self._was_wanted = False
        self._failed = False

    def take(self, document: bytes) -> None:
        from hostward.wire import api_proxy

        found = decode_json(document, type=api_proxy.Document)
        if found.version > api_proxy.VERSION:
            raise HostwardError(
                f"The API proxy's setting has version {found.version}. Install the agent from this hub."
            )
        self._document = found

    async def apply(self, unsaved: str) -> bytes | None:
        self._was_wanted = self._failed = _is_wanted()
        if not self._was_wanted:
            return None
        from hostward.agent.api_proxy import service

        state = await in_thread(service.apply, self._document)
        self._failed = False
        return msgspec.json.encode(state)

    def is_due(self) -> bool:
        return self._failed or _is_wanted() != self._was_wanted


def _is_wanted() -> bool:
    return os.path.exists(API_PROXY_SERVERS_FILE)
