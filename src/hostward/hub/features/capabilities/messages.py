"""What the operations on capabilities take and give, over HTTPS and as `-o json`."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from hostward.api.meta import Condition, Time


class _Message(msgspec.Struct, frozen=True, rename="camel"):
    pass


class _Request(_Message, frozen=True, forbid_unknown_fields=True):
    pass


class Details(_Message, frozen=True):
    name: str
    summary: str
    source: str
    drivers: tuple[str, ...]
    config_keys: tuple[str, ...]
    stores_data: bool


class DetailsList(_Message, frozen=True):
    items: tuple[Details, ...]


class BackendStatus(_Message, frozen=True):
    """The hub's side of a capability. Updating: the replica has lost sight of its store, and acts on no change."""

    state: Literal["Installed", "Updating"]
    version: str
    metadata: dict[str, str]


class InstallRequest(_Request, frozen=True):
    """Without `config`, one that is installed keeps its own."""

    config: dict[str, Any] | None = None
    ignore_warnings: bool = False


class InstallResponse(_Message, frozen=True):
    """After an Error nothing has changed."""

    status: Literal["Success", "Warning", "Error"]
    message: str


class CapabilityStatus(_Message, frozen=True):
    """`enabled`, `lastSync` and `lastRevision` are the agent's word. `upToDate`: it has the present settings."""

    enabled: bool
    up_to_date: bool
    last_sync: Time | None
    last_revision: str
    conditions: tuple[Condition, ...]


class UninstallRequest(_Request, frozen=True):
    """What is left out stays as an earlier request had it. `initialDelay`: such as 1h30m, or in nanoseconds.

    `force`: do not wait for the agent.
    """

    initial_delay: Annotated[str, Meta(max_length=64)] | Annotated[int, Meta(ge=0, le=2**62)] | None = None
    delete_stored_data: bool | None = None
    force: bool = False


class Said(_Message, frozen=True):
    message: str


class InstallerRequest(_Request, frozen=True):
    """With no image, the manifest has the variable HOSTWARD_IMAGE in its place."""

    image: Annotated[str, Meta(pattern=r"^([A-Za-z0-9][-A-Za-z0-9_.:/@]{0,499})?$(?!\n)")] = ""
    ttl: Annotated[str, Meta(max_length=64)] = "24h"


class Installer(_Message, frozen=True):
    """The manifest holds the token."""

    manifest: str
    token: str
    expires_at: Time
