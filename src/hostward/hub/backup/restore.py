"""Puts a backup into a store.

The hub's ConfigMap is the first object that is made, as a mark that keeps hubs from starting, and the last write makes
it the address. Each object between is made whole by one request, and given its status by another. So a restore that
was cut off is simply run again.
"""

import contextlib
import hashlib
from typing import Literal

import msgspec
from msgspec.structs import replace

from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hosts import Host
from hostward.api.meta import Model, ObjectMeta, Time
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.clock import now
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.hub.backup.contents import ADDRESS, AUTHORITY, OWN_KINDS, Backup
from hostward.hub.backup.hold_planner import plan_holds
from hostward.hub.backup.policy import RestoreFacts, RestorePolicies
from hostward.hub.backup.rewriter import Rewriter
from hostward.hub.backup.writer import Outcome, Writer
from hostward.hub.runtime import store_setup
from hostward.kube.client import Client
from hostward.kube.codec import Page, decode
from hostward.kube.errors import AlreadyExists, NotFound

_MARK = "hostward.dev/restore"


class RestoreOptions(Model):
    """What the operator has said."""

    stale: bool = True
    hold_every_host: bool = False
    revoked: tuple[str, ...] = ()


class _Mark(Model):
    format: Literal[1]
    backup: str
    terms: RestoreOptions
    at: Time
    refused_count: int = 0
    refused: tuple[str, ...] = ()
    """Kept so that a second run does not call a restore whole that was not."""


def plan(backup: Backup, policies: RestorePolicies, terms: RestoreOptions, at: Time | None = None) -> Rewriter:
    if strangers := set(terms.revoked) - {host.name for host in backup.all(Host)}:
        raise InputError(f"The backup has no host {min(strangers)}. One that enrolled after it is refused anyway.")
    facts = RestoreFacts(backup.taken_at, at or now(), terms.stale, frozenset(terms.revoked))
    holds = plan_holds(backup, policies, facts, every_host=terms.hold_every_host) if terms.stale else {}
    return Rewriter(policies, facts, holds)


async def restore_backup(
    client: Client, backup: Backup, policies: RestorePolicies, terms: RestoreOptions, *, dry_run: bool = False
) -> Outcome:
    wanted = _Mark(format=1, backup=_identity(backup), terms=terms, at=now())
    earlier, finished = await _earlier_run(client, backup, wanted)
    outcome = Outcome(plan(backup, policies, terms, (earlier or wanted).at), done_before=finished)
    if earlier is None:
        there = {each.name for each in await client.list(Namespace)} - {SYSTEM_NAMESPACE, "default"}
        outcome.shared_namespaces = sorted(there & {each.name for each in backup.all(Namespace)})
    if earlier and finished:
        outcome.refused_count, outcome.refused = earlier.refused_count, list(earlier.refused)
    if finished or dry_run:
        return outcome
    if earlier is None:
        await _begin(client, wanted)
    try:
        await store_setup.install_kinds(client)
        await Writer(client, backup, outcome).write_all()
        if outcome.refused_count or (earlier and earlier.refused_count):
            mark = replace(earlier or wanted, refused_count=outcome.refused_count, refused=tuple(outcome.refused))
            await client.patch(_marked(mark), {"metadata": {"annotations": _notes(mark)}}, checked=False)
        await store_setup.publish_address(client, backup.address)
    except HostwardError as error:
        again = "No hub starts on the store until the same command has been run to its end."
        raise HostwardError(f"The restore is not finished: {describe(error).rstrip('.')}. {again}") from error
    return outcome


def _identity(backup: Backup) -> str:
    versions = [(item.meta.uid, item.meta.resource_version) for item in backup.items]
    return hashlib.sha256(msgspec.json.encode([backup.taken_at, versions])).hexdigest()[:32]


async def _earlier_run(client: Client, backup: Backup, wanted: _Mark) -> tuple[_Mark | None, bool]:
    """The mark of this very restore, and whether it came to its end. Raises if the store holds anything else."""
    empty = "Restore into a new data folder, or a cluster where no hub has run."
    authority = await client.get(Secret, AUTHORITY.name, AUTHORITY.namespace)
    if authority and authority.data.get("tls.crt") != backup.authority.data["tls.crt"]:
        raise InputError(f"The store belongs to another hub: its CA is not the backup's. {empty}")
    if address := await client.get(ConfigMap, ADDRESS.name, ADDRESS.namespace):
        unfinished = address.data == store_setup.RESTORING
        with contextlib.suppress(ValueError):
            mark = decode_json(address.metadata.annotations.get(_MARK, ""), type=_Mark)
            if (mark.backup, mark.terms) == (wanted.backup, wanted.terms):
                return mark, not unfinished
        if unfinished:
            raise InputError(f"The store holds a part of a restore with another file or other flags. {empty}")
        raise InputError(f"The store holds a hub's state already, which is never written over. {empty}")
    for kind in OWN_KINDS:
        with contextlib.suppress(NotFound):
            if decode(await client.request("GET", kind.path(), params={"limit": "1"}), Page).items:
                raise InputError(f"The store has {kind.plural} already. {empty}")
    return None, False


async def _begin(client: Client, mark: _Mark) -> None:
    with contextlib.suppress(AlreadyExists):
        await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
    try:
        await client.create(_marked(mark))
    except AlreadyExists:
        raise InputError("A hub or another restore has just started on the store. Nothing was restored.") from None


def _notes(mark: _Mark) -> dict[str, str]:
    return {_MARK: msgspec.json.encode(mark).decode()}


def _marked(mark: _Mark) -> ConfigMap:
    metadata = ObjectMeta(name=ADDRESS.name, namespace=ADDRESS.namespace, annotations=_notes(mark))
    return ConfigMap(metadata=metadata, data=store_setup.RESTORING)
