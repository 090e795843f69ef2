"""Describes an administrator's change to a Host, writes it, and records who made it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.names import id_of
from hostward.base.errors import describe
from hostward.base.json_text import decode_json
from hostward.kube.client import Client
from hostward.kube.edits import patch_as_read
from hostward.kube.errors import KubeError
from hostward.kube.events import record_now


class Audit(NamedTuple):
    """The Event to record for a change. The user's name is added to its message."""

    reason: HostEvent
    message: str


@dataclass(frozen=True)
class HostChange:
    """A change to a Host that has passed its checks, and is not yet written."""

    host: Host
    description: str
    """What it does, to follow "This will"."""
    patch: Mapping[str, Any]
    audit: Audit | None = None
    relies_on: tuple[str, ...] = ()
    """The fields of the status that must not have changed since the checks."""
    unconditional: bool = False
    """Whether it is written however the Host has changed since the checks."""


class Applied(NamedTuple):
    """The result of writing a HostChange."""

    host: Host
    warning: str = ""
    """Why no Event was recorded. The store's own audit log has the request all the same."""


async def apply_change(client: Client, change: HostChange) -> Applied:
    """Write a change, and record an Event that names the user."""
    if change.unconditional:
        host = await client.patch(change.host, change.patch, checked=False)
    else:
        host = await patch_as_read(client, change.host, change.patch, *change.relies_on)
    if change.audit is None or client.dry_run:
        return Applied(host)
    try:
        message = f"{change.audit.message} by {await _user_name(client)}."
        await record_now(client, host, change.audit.reason, message, "hostward")
    except KubeError as error:
        return Applied(host, f"No Event was recorded: {describe(error)}")
    return Applied(host)


async def machine_on(client: Client, host: Host) -> HostwardMachine | None:
    """Read the machine that holds a host. A later machine with the same name does not count."""
    holder = host.spec.machine
    if holder is None:
        return None
    machine = await client.get(HostwardMachine, holder.name, holder.namespace)
    return machine if machine and id_of(machine) == holder.id else None


async def _user_name(client: Client) -> str:
    review = await client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
    return str(decode_json(review)["status"]["userInfo"]["username"])
