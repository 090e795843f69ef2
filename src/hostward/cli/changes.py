"""Creating and deleting resources so that a command can be run twice.

In a dry run the store's client has the server check each write and keep nothing. So a dry run sends the writes of the
real run, and meets the same refusals.
"""

import contextlib
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from hostward.api.clusters import SECRET_KEY
from hostward.api.core import Secret
from hostward.api.meta import ObjectMeta, Resource
from hostward.api.names import ALLOW_DELETION, FORCE_DELETE, MANAGED_BY
from hostward.base.errors import InputError
from hostward.base.json_text import decode_json
from hostward.base.supervise import for_each_concurrently
from hostward.cli import output
from hostward.cli.options import Format, confirm
from hostward.cli.store import Store
from hostward.kube import edits
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import Forbidden, NotFound

T = TypeVar("T", bound=Resource)


async def previewed(store: Store, resources: Sequence[Resource], form: Format, words: str) -> bool:
    """Say whether this is a dry run. If so, have the store check the resources, and print them."""
    if not store.client.dry_run:
        return False

    async def try_to_store(wanted: Resource) -> None:
        if found := await store.client.get(type(wanted), wanted.name, wanted.namespace):
            await store.client.patch(found, {}, checked=False)
        else:
            await store.client.create(wanted)

    await for_each_concurrently(try_to_store, resources)
    preview(resources, form, words)
    return True


def preview(resources: Sequence[Resource], form: Format, words: str) -> None:
    if form is Format.TEXT:
        output.say(f"Would {words}.")
    else:
        output.manifests(resources, form)


async def require_right(store: Store, verb: str, *resources: Resource) -> None:
    """For a dry run whose writes build on each other, so that the store cannot try them: check the user's rights."""

    async def ask(each: Resource) -> None:
        kind = each.KIND
        about = {"verb": verb, "group": kind.group, "resource": kind.plural, "namespace": each.namespace}
        review = {"spec": {"resourceAttributes": about | {"name": each.name}}}
        answer = await store.client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
        if not decode_json(answer)["status"]["allowed"]:
            raise Forbidden(403, "Forbidden", f"That is forbidden: you may not {verb} {kind.name} {each.key}.")

    await for_each_concurrently(ask, resources)


async def create_or_update(store: Store, wanted: Any, noun: str, dry_run: bool, form: Format, detail: str) -> None:
    """Make the resource's spec be `wanted.spec`."""

    async def attempt() -> None:
        found = await store.find(type(wanted), wanted.name)
        await put_spec(store, wanted, found, noun, dry_run, form, detail)

    await retry_on_conflict(attempt)


async def put_spec(store: Store, wanted: Any, found: Any, noun: str, dry_run: bool, form: Format, detail: str) -> None:
    """Raises Conflict if `found`, from which `wanted` may have been made, has changed."""
    if found is None:
        stored, verb = await store.client.create(wanted), "Created"
    elif changes := merge_patch(to_json(found.spec), to_json(wanted.spec)):
        stored, verb = await store.client.patch(found, {"spec": changes}), "Changed"
    else:
        stored, verb = found, "Kept"
    if dry_run:  # the store has checked the write, and kept nothing
        preview([wanted], form, f"set {noun} {wanted.name}: {detail}")
    elif form is Format.TEXT:
        output.say(f"{verb} {noun} {wanted.name}: {detail}.")
    else:
        output.manifests([stored], form)


async def patch_as_read(store: Store, read: T, changes: Mapping[str, Any], *relied_on: str) -> T:
    """Patch an object unless it has changed since it was read."""
    return await edits.patch_as_read(store.client, read, changes, *relied_on)


def report_stored(store: Store, wanted: T, stored: edits.Stored[T], noun: str, form: Format, detail: str) -> None:
    """Print what `edits.set_spec` did, or in a dry run what it would do."""
    if store.client.dry_run:
        preview([wanted], form, f"set {noun} {wanted.name}: {detail}")
    elif form is Format.TEXT:
        output.say(f"{stored.effect} {noun} {wanted.name}: {detail}.")
    else:
        output.manifests([stored.obj], form)


async def confirm_and_delete(
    store: Store,
    cls: type[T],
    name: str,
    noun: str,
    effect: str,
    yes: bool,
    action: Callable[[Client, T], Awaitable[None]],
) -> None:
    """Find an object, ask the user, and delete it with a feature's action."""
    found = await store.find(cls, name)
    if found is None:
        output.say(f"There is no {noun} {name}.")
        return
    dry_run = store.client.dry_run
    confirm(f"Delete {noun} {name}? {effect}", yes or dry_run)
    await action(store.client, found)
    output.say(f"{'Would delete' if dry_run else 'Deleted'} {noun} {name}. {effect}")


async def delete(
    store: Store, cls: type[Resource], name: str, noun: str, effect: str, dry_run: bool, yes: bool
) -> None:
    found = await store.find(cls, name)
    if found is None:
        output.say(f"There is no {noun} {name}.")
        return
    confirm(f"Delete {noun} {name}? {effect}", yes or dry_run)
    await store.client.delete(found)
    output.say(f"{'Would delete' if dry_run else 'Deleted'} {noun} {name}. {effect}")


async def force_deletion(store: Store, resource: Resource) -> None:
    """Tell the hub not to wait for anything. One that has gone already had nothing to wait for."""
    with contextlib.suppress(NotFound):
        await store.client.patch(resource, {"metadata": {"annotations": {FORCE_DELETE: "true"}}}, checked=False)


def data_secret(store: Store, name: str, data: bytes) -> Secret:
    metadata = ObjectMeta(name=name, namespace=store.namespace, labels={MANAGED_BY: "hostward"})
    return Secret(metadata=metadata, data={SECRET_KEY: data})


async def check_secret(store: Store, wanted: Secret) -> Secret | None:
    """A Secret that someone else made is used if it has the same data, and is never changed."""
    found = await store.find(Secret, wanted.name)
    if found and not _is_ours(found) and not wanted.data.items() <= found.data.items():
        raise InputError(f"The Secret {found.key} holds other data, and Hostward did not make it. Delete it first.")
    return found


async def put_secret(store: Store, wanted: Secret) -> Secret:
    found = await check_secret(store, wanted)
    if found is None:
        return await store.client.create(wanted)
    owners = {"metadata": {"ownerReferences": wanted.metadata.owner_references or None}}
    return await store.client.patch(found, {"data": wanted.data, **owners}) if _is_ours(found) else found


async def delete_own_secret(store: Store, name: str) -> None:
    found = await store.find(Secret, name)
    if found and _is_ours(found):
        with contextlib.suppress(NotFound):  # the store's policies may not have seen yet that its cluster is ending
            await store.client.patch(found, {"metadata": {"annotations": {ALLOW_DELETION: "true"}}}, checked=False)
        await store.client.delete(found)


def _is_ours(secret: Secret) -> bool:
    return secret.metadata.labels.get(MANAGED_BY) == "hostward"


def owned(secret: Secret, owner: Resource) -> Secret:
    return replace(secret, metadata=replace(secret.metadata, owner_references=(owner.as_owner(),)))
