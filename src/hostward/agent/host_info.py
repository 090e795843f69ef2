"""Applies the `host` setting: a file that tells people and scripts on a host which team and machine have it."""

from pathlib import Path

from hostward.base.files import write_atomic
from hostward.base.json_text import decode_json
from hostward.wire.host_info import HostInfo


class HostInfoApplier:
    """The `SettingApplier` that writes the hub's document to `host.json`."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._document = b""

    def take(self, document: bytes) -> None:
        decode_json(document, type=HostInfo)
        self._document = document

    async def apply(self, unsaved: str) -> None:
        if self._document and not (self._path.exists() and self._path.read_bytes() == self._document):
            write_atomic(self._path, self._document)

    def is_due(self) -> bool:
        return False
