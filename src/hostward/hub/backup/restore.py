"""Puts a backup into an empty store.

The first object that is made is the hub's ConfigMap, marked so that no hub starts on the store. The last write puts
the hub's address into that ConfigMap. Each object in between is created whole by one request, and given its status
by another. So a restore that was cut off is simply run again.
"""

import contextlib
import hashlib
from typing import Literal

import msgspec
from msgspec.structs import replace

from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hosts import Host
from hostward.api.meta import Kind, Model, ObjectMeta, Time
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.restores import RestoreHold, RestoreOptions, RestoreRun, RestoreRunSpec
from hostward.base.clock import now
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import first_few
from hostward.hub.backup.contents import ADDRESS, AUTHORITY, OWN_KINDS, Backup
from hostward.hub.backup.hold_planner import plan_holds
from hostward.hub.backup.policy import RestoreFacts, RestorePolicies
from hostward.hub.backup.rewriter import Rewriter
from hostward.hub.backup.writer import Outcome, Writer
from hostward.hub.runtime import store_setup
from hostward.kube.client import Client
from hostward.kube.codec import Page, decode
from hostward.kube.errors import AlreadyExists, NotFound

_RUN_ANNOTATION = "hostward.dev/restore"
"""On the hub's ConfigMap: the name of the RestoreRun. It is a digest of the backup and the flags."""
_USE_AN_EMPTY_STORE = "Restore into a new data folder, or a cluster where no hub has run."
_CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
_ACCESS_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
_ROLE = Kind("rbac.authorization.k8s.io", "v1", "Role", "roles", namespaced=True)
_ROLE_BINDING = Kind("rbac.authorization.k8s.io", "v1", "RoleBinding", "rolebindings", namespaced=True)


class _JsonMark(Model):
    """What Hostward 0.1.0 stored in the annotation, in place of a RestoreRun."""

    format: Literal[1]
    backup: str
    terms: RestoreOptions
    at: Time
    refused_count: int = 0
    refused: tuple[str, ...] = ()


def plan(backup: Backup, policies: RestorePolicies, options: RestoreOptions, at: Time | None = None) -> Rewriter:
    """Decide what a restore writes, without touching a store. Raises InputError if the options do not fit."""
    if unknown := set(options.revoked) - {host.name for host in backup.all(Host)}:
        raise InputError(f"The backup has no host {min(unknown)}. One that enrolled after it is refused anyway.")
    facts = RestoreFacts(backup.taken_at, at or now(), options.stale, frozenset(options.revoked))
    holds = plan_holds(backup, policies, facts, every_host=options.hold_every_host) if options.stale else {}
    return Rewriter(policies, facts, holds)


async def restore_backup(
    client: Client, backup: Backup, policies: RestorePolicies, options: RestoreOptions, *, dry_run: bool = False
) -> Outcome:
    """Restore a backup, or finish an earlier run with the same backup and options.

    A dry run checks the store and the caller's rights. It cannot have the store validate the objects, because the
    store does not have their kinds yet.
    """
    run = _run_of(RestoreRunSpec(backup=_digest_of(backup), options=options, started_at=now()))
    marked = await _check_store(client, backup, run)
    if marked:
        run = await client.get(RestoreRun, run.name) or _run_in_json_mark(marked) or run
    is_finished = marked is not None and marked.data != store_setup.RESTORING
    outcome = Outcome(plan(backup, policies, options, run.spec.started_at), done_before=is_finished)
    if is_finished:
        outcome.refused_count = run.spec.refused_count
        outcome.refused = list(run.spec.refused)
        return outcome
    if marked is None:
        existing = {each.name for each in await client.list(Namespace)} - {SYSTEM_NAMESPACE, "default"}
        outcome.shared_namespaces = sorted(existing & {each.name for each in backup.all(Namespace)})
    await _check_rights(client, backup)
    if dry_run:
        return outcome
    if marked is None:
        await _mark_store(client, run)
    try:
        await store_setup.install_kinds(client)
        run = await _stored(client, run)
        await Writer(client, backup, outcome).write_all()
        if outcome.refused_count or run.spec.refused_count:
            refusals = {"refusedCount": outcome.refused_count, "refused": outcome.refused}
            await client.patch(run, {"spec": refusals}, checked=False)
        await store_setup.publish_address(client, backup.address)
    except HostwardError as error:
        again = "No hub starts on the store until the same command has been run to its end."
        raise HostwardError(f"The restore is not finished: {describe(error).rstrip('.')}. {again}") from error
    return outcome


async def convert_json_mark(client: Client) -> None:
    """Move the record of a restore that Hostward 0.1.0 made from the hub's ConfigMap into a RestoreRun."""
    marked = await client.get(ConfigMap, ADDRESS.name, ADDRESS.namespace)
    run = _run_in_json_mark(marked) if marked else None
    if marked and run:
        await _stored(client, run)
        await client.patch(marked, {"metadata": {"annotations": {_RUN_ANNOTATION: run.name}}})


def _digest_of(backup: Backup) -> str:
    versions = [(item.meta.uid, item.meta.resource_version) for item in backup.items]
    return hashlib.sha256(msgspec.json.encode([backup.taken_at, versions])).hexdigest()[:32]


def _run_of(spec: RestoreRunSpec) -> RestoreRun:
    options = spec.options
    identity = msgspec.json.encode([spec.backup, options.stale, options.hold_every_host, options.revoked])
    return RestoreRun(metadata=ObjectMeta(name=hashlib.sha256(identity).hexdigest()[:32]), spec=spec)


def _run_in_json_mark(marked: ConfigMap) -> RestoreRun | None:
    try:
        mark = decode_json(marked.metadata.annotations.get(_RUN_ANNOTATION, ""), type=_JsonMark)
    except ValueError:
        return None
    spec = RestoreRunSpec(backup=mark.backup, options=mark.terms, started_at=mark.at)
    return _run_of(replace(spec, refused_count=mark.refused_count, refused=mark.refused))


async def _stored(client: Client, run: RestoreRun) -> RestoreRun:
    """Give the run as the store has it, and create it if the store does not."""
    return await client.get(RestoreRun, run.name) or await client.create(run)


async def _check_store(client: Client, backup: Backup, run: RestoreRun) -> ConfigMap | None:
    """Raise unless the store is empty or holds this very restore. In the second case, give the marked ConfigMap."""
    authority = await client.get(Secret, AUTHORITY.name, AUTHORITY.namespace)
    if authority and authority.data.get("tls.crt") != backup.authority.data["tls.crt"]:
        raise InputError(f"The store belongs to another hub: its CA is not the backup's. {_USE_AN_EMPTY_STORE}")
    if address := await client.get(ConfigMap, ADDRESS.name, ADDRESS.namespace):
        old_run = _run_in_json_mark(address)
        if run.name == (old_run.name if old_run else address.metadata.annotations.get(_RUN_ANNOTATION)):
            return address
        if address.data == store_setup.RESTORING:
            problem = "The store holds a part of a restore with another file or other flags."
        else:
            problem = "The store holds a hub's state already, which is never written over."
        raise InputError(f"{problem} {_USE_AN_EMPTY_STORE}")
    for kind in OWN_KINDS:
        with contextlib.suppress(NotFound):
            if decode(await client.request("GET", kind.path(), params={"limit": "1"}), Page).items:
                raise InputError(f"The store has {kind.plural} already. {_USE_AN_EMPTY_STORE}")
    return None


async def _check_rights(client: Client, backup: Backup) -> None:
    """Raise if the caller lacks a right that the restore needs, before the store is marked and no hub can start."""
    needed = {("patch", _CRD, "", "")}
    needed |= {("patch", kind, "", SYSTEM_NAMESPACE) for kind in (ConfigMap.KIND, _ROLE, _ROLE_BINDING)}
    needed |= {("create", kind, "", "") for kind in (_CRD, Namespace.KIND, RestoreHold.KIND, RestoreRun.KIND)}
    needed |= {("create", item.kind, "", "") for item in backup.items}
    needed |= {("patch", item.kind, "status", "") for item in backup.items if item.resource and "status" in item.body}
    denied = []

    async def review(right: tuple[str, Kind, str, str]) -> None:
        verb, kind, subresource, namespace = right
        attributes = {"verb": verb, "group": kind.group, "resource": kind.plural}
        attributes |= {"subresource": subresource, "namespace": namespace}
        answer = await client.request("POST", _ACCESS_REVIEWS, {"spec": {"resourceAttributes": attributes}})
        if not decode_json(answer)["status"].get("allowed"):
            denied.append(f"{verb} {'/'.join(filter(None, (kind.plural, subresource)))}")

    await for_each_concurrently(review, list(needed))
    if denied:
        raise HostwardError(f"You may not {first_few(sorted(denied), 3)}. Use a cluster administrator's kubeconfig.")


async def _mark_store(client: Client, run: RestoreRun) -> None:
    """Create the hub's ConfigMap with the mark of this restore. Only one restore or hub can win that."""
    with contextlib.suppress(AlreadyExists):
        await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
    metadata = ObjectMeta(name=ADDRESS.name, namespace=ADDRESS.namespace, annotations={_RUN_ANNOTATION: run.name})
    try:
        await client.create(ConfigMap(metadata=metadata, data=store_setup.RESTORING))
    except AlreadyExists:
        raise InputError("A hub or another restore has just started on the store. Nothing was restored.") from None
