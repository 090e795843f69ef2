"""The ConfigMap in which a hub says where it is and which CA it has."""

from collections.abc import Mapping
from typing import Annotated

import msgspec

from hostward.api.meta import Model
from hostward.api.names import ALLOW_DELETION
from hostward.base.errors import HostwardError

_FORMAT = 1
Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]


class PublishedAddress(Model):
    """Where a hub is, and how to recognise it."""

    host: str
    link_port: Port
    web_port: Port
    ca: str
    name: str = ""
    """The hub's name. At a network broker, the names of its pools begin with that."""
    signer_key: str = ""

    def to_data(self) -> dict[str, str]:
        return {"format": str(_FORMAT)} | {key: str(value) for key, value in msgspec.to_builtins(self).items()}

    @staticmethod
    def from_data(data: Mapping[str, str]) -> "PublishedAddress":
        if data.get("format") != str(_FORMAT):
            raise HostwardError("The hub's ConfigMap was written by a newer Hostward. Upgrade this one.")
        try:
            return msgspec.convert(data, PublishedAddress, strict=False)
        except msgspec.ValidationError as error:
            advice = f"Give it the annotation {ALLOW_DELETION}, delete it, and restart the hub."
            raise HostwardError(f"The hub's ConfigMap is damaged: {error}. {advice}") from None
