"""Asks before a change, and prints what a change did or, in a dry run, would do.

In a dry run the store's client has the server check each write and keep nothing. So a dry run sends the writes of the
real run, and meets the same refusals.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from hostward.api.meta import Resource
from hostward.cli import output
from hostward.cli.options import Format, confirm
from hostward.cli.store import Store
from hostward.kube import edits
from hostward.kube.client import Client

T = TypeVar("T", bound=Resource)


async def previewed(store: Store, resources: Sequence[Resource], form: Format, words: str) -> bool:
    """Say whether this is a dry run. If so, have the store check the resources, and print them."""
    if not store.client.dry_run:
        return False

    await edits.check_storable(store.client, resources)
    preview(resources, form, words)
    return True


def preview(resources: Sequence[Resource], form: Format, words: str) -> None:
    if form is Format.TEXT:
        output.say(f"Would {words}.")
    else:
        output.manifests(resources, form)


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
