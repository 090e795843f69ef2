"""The requests and responses of the verbs of capabilities, as HTTPS and `-o json` carry them."""

from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from hostward.api.meta import Condition, Time


class _Message(msgspec.Struct, frozen=True, rename="camel"):
    pass


class _Request(_Message, frozen=True, forbid_unknown_fields=True):
    pass


class Details(_Message, frozen=True):
    """What a capability does, and which settings it takes."""

    name: str
    summary: str
    source: str
    drivers: tuple[str, ...]
    config_keys: tuple[str, ...]
    stores_data: bool


class DetailsList(_Message, frozen=True):
    """All capabilities that the hub can install."""

    items: tuple[Details, ...]


class BackendStatus(_Message, frozen=True):
    """The hub's side of a capability. Updating: the replica has lost sight of its store, and acts on no change."""

    state: Literal["Installed", "Updating"]
    version: str
    metadata: dict[str, str]


class InstallRequest(_Request, frozen=True):
    """A request to install a capability. Without `config`, an installed capability keeps its configuration."""

    config: dict[str, Any] | None = None
    ignore_warnings: bool = False


class InstallResponse(_Message, frozen=True):
    """The answer to an install, or to the question whether one would work. After an Error nothing has changed."""

    status: Literal["Success", "Warning", "Error"]
    message: str


class CapabilityStatus(_Message, frozen=True):
    """What the cluster agent last reported. `upToDate` says that the agent has the current settings."""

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
    """The answer to a request that has no other result."""

    message: str


class InstallerRequest(_Request, frozen=True):
    """A request for the cluster agent's manifest. With no image, the variable HOSTWARD_IMAGE stands in its place."""

    image: Annotated[str, Meta(pattern=r"^([A-Za-z0-9][-A-Za-z0-9_.:/@]{0,499})?$(?!\n)")] = ""
    ttl: Annotated[str, Meta(max_length=64)] = "24h"


class Installer(_Message, frozen=True):
    """The cluster agent's manifest, and the token that it contains."""

    manifest: str
    token: str
    expires_at: Time
