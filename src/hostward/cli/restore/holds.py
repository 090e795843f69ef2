"""Listing and ending what a restore holds."""

import contextlib
from typing import Annotated

from typer import Argument, Option

from hostward.api import crds
from hostward.api.holds import Hold, HoldReason, cause_of, hold_of, resume_command
from hostward.api.meta import Resource
from hostward.api.schema import OwnResource
from hostward.base.errors import InputError
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import counted, quoted
from hostward.cli import output
from hostward.cli.options import DryRun, Format, Output, Yes, confirm
from hostward.cli.shared.holds import end_hold, held_for
from hostward.cli.store import Store
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden, KubeError

_MODELS = {model.noun(): model for model in crds.KINDS if "status" in model.__struct_fields__}
_SHOWN = 10


async def list_held(store: Store, form: Output = Format.TEXT) -> None:
    """List what a restore keeps the hub from acting on, and why."""
    rows = [
        {"kind": each.noun(), "namespace": each.namespace, "name": each.name}
        | {"reason": hold.reason, "message": _message(each, hold)}
        for each in await _held(store, list(_MODELS.values()))
        if (hold := hold_of(each))
    ]
    if form is not Format.TEXT:
        return output.document(rows, form)
    for kind, reason in sorted({(row["kind"], row["reason"]) for row in rows}):
        alike = [row for row in rows if (row["kind"], row["reason"]) == (kind, reason)]
        output.say(f"{reason}: {counted(len(alike), kind)}")
        for row in alike[:_SHOWN]:
            output.say(f"  {'/'.join(filter(None, (row['namespace'], row['name'])))}  {row['message']}")
        if alike[_SHOWN:]:
            output.say(f"  and {len(alike) - _SHOWN:,} more, which -o json lists")
        if alike[1:] and reason != HoldReason.UNHEARD:
            output.say(f"  For all of them: hostward restore resume {kind} --reason {reason}")
    return None if rows else output.say("Nothing is held.")


async def resume(
    store: Store,
    kind: Annotated[str, Argument(help="The kind, as `restore held` shows it: host, machine, user and so on.")],
    names: Annotated[list[str] | None, Argument(help="Their names. Or give --reason.")] = None,
    reason: Annotated[HoldReason | None, Option(help="All of that kind with this reason, in every team.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """End holds. The hub then acts on these as the store has them, which may drain, install or clean."""
    if (model := _MODELS.get(kind)) is None:
        raise InputError(f"{quoted(kind)} is no kind that can be held. See: hostward restore held")
    if bool(names) == bool(reason):
        raise InputError("Name what to resume, or give --reason.")
    chosen = [each for each in await _held(store, [model]) if held_for(each) == reason] if reason else []
    for name in dict.fromkeys(names or ()):
        if (found := await store.find(model, name)) is None:
            where = f" in the namespace {store.namespace}" if model.KIND.namespaced else ""
            raise InputError(f"There is no {kind} {name}{where}. See: hostward restore held")
        chosen.append(found)
    due = [each for each in chosen if held_for(each) not in ("", HoldReason.UNHEARD)]
    for each in chosen:
        if held_for(each) == HoldReason.UNHEARD:
            output.say(f"host {each.name} has not connected since the restore, and stays held until it has")
        elif not held_for(each):
            output.say(f"{kind} {each.key} is not held")
    if not chosen:
        output.say(f"No {kind} is held as {reason}.")
    if due and not dry_run:
        confirm(f"Let the hub act on {counted(len(due), kind)}, as the backup has things?", yes)
    # An upgrade's or a deletion's drain goes first, so that a run that is cut off can be redone.
    for batch in (await _owned_by(store, due), due):
        await for_each_concurrently(lambda each: end_hold(store, each), batch)
        for each in batch:
            output.say(f"{each.noun()} {each.key} {'would be' if dry_run else 'is'} resumed")


def _message(resource: Resource, hold: Hold) -> str:
    """A team can write the holds on its own resources, and an administrator will paste the command."""
    command = resume_command(resource)
    is_ours = not resource.namespace or (hold.message.endswith(f": {command}") and hold.message.count("hostward") == 1)
    return hold.message if is_ours else f"{cause_of(hold)} To go on: {command}"


async def _owned_by(store: Store, owners: list[OwnResource]) -> list[OwnResource]:
    uids = {each.metadata.uid for each in owners if each.namespace}
    drains = await _held(store, [_MODELS["maintenance"]]) if uids else []
    return [each for each in drains if any(owner.uid in uids for owner in each.metadata.owner_references)]


async def _held(store: Store, models: list[type[OwnResource]]) -> list[OwnResource]:
    """Of every team or, for a user who may not see that, of their own."""
    held = []
    for model in models:
        try:
            items = (await store.client.snapshot(model.KIND)).items
        except Forbidden as error:
            if error.code != 403 or not (model.KIND.namespaced or models[1:]):
                raise
            items = (await store.client.snapshot(model.KIND, store.namespace)).items if model.KIND.namespaced else []
        for item in items:
            with contextlib.suppress(KubeError):  # the hub cannot read it either
                held += [found] if held_for(found := decode_object(item, model)) else []
    return held
