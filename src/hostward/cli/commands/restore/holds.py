"""`hostward restore held` and `hostward restore resume` list and end the holds of a restore."""

from typing import Annotated

from typer import Argument, Option

from hostward.api.holds import HoldReason, hold_of
from hostward.api.schema import OwnResource
from hostward.base.errors import InputError
from hostward.base.supervise import for_each_concurrently
from hostward.base.text import counted
from hostward.cli import output
from hostward.cli.options import DryRun, Format, Output, Yes, confirm
from hostward.cli.store import Store
from hostward.hub.features.restores import actions

_MAX_SHOWN = 10


async def list_held(store: Store, form: Output = Format.TEXT) -> None:
    """List what a restore keeps the hub from acting on, and why."""
    held = await actions.list_held(store.client, list(actions.HOLDABLE_KINDS.values()), store.namespace)
    rows = list(map(_row_of, held))
    if form is not Format.TEXT:
        output.document(rows, form)
        return
    if not rows:
        output.say("Nothing is held.")
    for kind, reason in sorted({(row["kind"], row["reason"]) for row in rows}):
        alike = [row for row in rows if (row["kind"], row["reason"]) == (kind, reason)]
        output.say(f"{reason}: {counted(len(alike), kind)}")
        for row in alike[:_MAX_SHOWN]:
            output.say(f"  {'/'.join(filter(None, (row['namespace'], row['name'])))}  {row['message']}")
        if len(alike) > _MAX_SHOWN:
            output.say(f"  and {len(alike) - _MAX_SHOWN:,} more, which -o json lists")
        if len(alike) > 1 and reason != HoldReason.UNHEARD:
            output.say(f"  For all of them: hostward restore resume {kind} --reason {reason}")


async def resume(
    store: Store,
    kind: Annotated[str, Argument(help="The kind, as `restore held` shows it: host, machine, user and so on.")],
    names: Annotated[list[str] | None, Argument(help="Their names. Or give --reason.")] = None,
    reason: Annotated[HoldReason | None, Option(help="All of that kind with this reason, in every team.")] = None,
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """End holds. The hub then acts on these as the store has them, which may drain, install or clean."""
    model = actions.holdable_kind(kind)
    if bool(names) == bool(reason):
        raise InputError("Name what to resume, or give --reason.")
    if names:
        chosen = [await _find(store, model, name) for name in dict.fromkeys(names)]
    else:
        held = await actions.list_held(store.client, [model], store.namespace)
        chosen = [each for each in held if actions.hold_reason(each) == reason]
    if not chosen:
        output.say(f"No {kind} is held as {reason}.")

    resumable = []
    for each in chosen:
        if actions.hold_reason(each) == HoldReason.UNHEARD:
            output.say(f"host {each.name} has not connected since the restore, and stays held until it has")
        elif actions.hold_reason(each):
            resumable.append(each)
        else:
            output.say(f"{kind} {each.key} is not held")
    if resumable and not dry_run:
        confirm(f"Let the hub act on {counted(len(resumable), kind)}, as the backup has things?", yes)

    # What they own is resumed first, so that a run that is cut off finds the owners still held and can be repeated.
    for batch in (await actions.held_dependents(store.client, resumable, store.namespace), resumable):
        await for_each_concurrently(lambda each: actions.end_hold(store.client, each), batch)
        for each in batch:
            output.say(f"{each.noun()} {each.key} {'would be' if dry_run else 'is'} resumed")


def _row_of(resource: OwnResource) -> dict[str, str]:
    hold = hold_of(resource)
    assert hold is not None
    named = {"kind": resource.noun(), "namespace": resource.namespace, "name": resource.name}
    return named | {"reason": hold.reason, "message": hold.message}


async def _find(store: Store, model: type[OwnResource], name: str) -> OwnResource:
    found = await store.find(model, name)
    if found is None:
        where = f" in the namespace {store.namespace}" if model.KIND.namespaced else ""
        raise InputError(f"There is no {model.noun()} {name}{where}. See: hostward restore held")
    return found
