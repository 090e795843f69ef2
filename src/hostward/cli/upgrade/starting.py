"""`hostward upgrade plan` and `start`."""

from hostward.api.core import Secret
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.shared.nodes import choose_nodes
from hostward.cli.store import Store
from hostward.cli.upgrade import planning
from hostward.cli.upgrade.request import LONG, Flags, Request, read_request, secret_for, with_flags
from hostward.cli.upgrade.view import follow_up
from hostward.hub.features.upgrades import runs
from hostward.hub.features.upgrades.plan import Plan

_FIXED = ("cluster", "type", "target_version", "node_selector", "script")


@with_flags
async def plan(store: Store, flags: Flags, form: Output = Format.TEXT) -> None:
    """Show the order, and all that would stop it. It changes nothing, and exits 1 if something would."""
    request = await read_request(store, flags)
    made = await planning.plan_for(store, request.upgrade, request.cluster)
    if form is Format.TEXT:
        planning.show(made)
    else:
        output.document(made, form)
    if made.stops:
        raise HostwardError(f"{counted(len(made.stops), 'thing')} would stop this upgrade.")


@with_flags
async def start(
    store: Store,
    flags: Flags,
    no_wait: NoWait = False,
    timeout: Timeout = LONG,
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Make the checks, and upgrade. Run again, it gives new flags to the same upgrade."""
    seconds, request = parse_duration(timeout).total_seconds(), await read_request(store, flags)
    wanted, secret = request.upgrade, secret_for(store, request.upgrade, request.script)
    resources = [*filter(None, [secret]), wanted]
    with output.aside_from(form):
        found = await store.find(ClusterUpgrade, wanted.name)
        if found:
            stored = await _change(store, found, request)
        else:
            await _check(store, request, secret)
    if dry_run and found and await _is_over(store, found) and form is Format.TEXT:
        return
    if await changes.previewed(
        store, resources, form, f"start upgrade {wanted.name} of cluster {request.cluster.name}"
    ):
        return
    if not found:
        confirm("Go on?", yes)
        stored = await _create(store, wanted, secret)
    await follow_up(store, stored, f"Upgrade {stored.name} is stored.", None if no_wait else seconds, form)


async def _check(store: Store, request: Request, secret: Secret | None) -> None:
    """Show the plan of a new upgrade, and refuse one that could not begin."""
    if secret:
        await changes.check_secret(store, secret)
    try:
        made = await planning.plan_for(store, request.upgrade, request.cluster)
    except HostwardError as error:  # perhaps only the hub can reach the cluster
        output.say(f"The checks cannot be made from here, so the hub makes them. {describe(error)}")
        return
    planning.show(made)
    _refuse_unknown_skips(made)
    # What stops it may be the very thing that the upgrade before it is mending. The hub looks when its time comes.
    if made.stops and not any(finding.reason == "Queued" for finding in made.findings):
        raise HostwardError(f"{counted(len(made.stops), 'thing')} would stop this upgrade. Nothing was changed.")


def _refuse_unknown_skips(plan: Plan) -> None:
    for finding in plan.stops:
        if finding.reason == "UnknownNodes":
            raise InputError(f"{finding.message} Nothing was changed.")


async def _create(store: Store, wanted: ClusterUpgrade, secret: Secret | None) -> ClusterUpgrade:
    if secret:
        await changes.put_secret(store, secret)
    stored = await store.client.create(wanted)
    if secret:
        await changes.put_secret(store, changes.owned(secret, stored))
    return stored


async def _is_over(store: Store, upgrade: ClusterUpgrade) -> bool:
    return upgrade.deleting or await runs.read_outcome(store.client, upgrade) is not None


async def _change(store: Store, found: ClusterUpgrade, request: Request) -> ClusterUpgrade:
    if any(getattr(found.spec, field) != getattr(request.upgrade.spec, field) for field in _FIXED):
        raise InputError(f"Upgrade {found.name} exists, for another job. Give another --name.")
    if secret := secret_for(store, found, request.script):
        kept = await store.find(Secret, secret.name)
        if kept and kept.data != secret.data:
            raise InputError(
                f"Upgrade {found.name} has another script. See: {found.command('retry', '--script', 'FILE')}"
            )
    if await _is_over(store, found):
        again = f"To do it anew, give --name, or first run: {found.command('delete')}"
        if found.spec.target_version and found.status.phase is UpgradePhase.SUCCEEDED:
            order = (await planning.plan_for(store, request.upgrade, request.cluster)).order
            if behind := [turn.node for turn in order if turn.node not in found.spec.skip_nodes]:
                raise HostwardError(f"Upgrade {found.name} has ended, and {behind[0]} lacks its version. {again}")
        output.say(f"Upgrade {found.name} has run already, and nothing is done now. {again}")
        return found
    if added := [name for name in request.upgrade.spec.skip_nodes if name not in found.spec.skip_nodes]:
        await choose_nodes(store, request.cluster, added, "")
    skips = {"skipNodes": list(dict.fromkeys([*found.spec.skip_nodes, *request.upgrade.spec.skip_nodes])) or None}
    spec = {name: value for name, value in request.given.items() if name not in ("script", "nodeSelector")}
    return await store.client.patch(found, {"spec": spec | skips}, checked=False)
