"""`hostward upgrade plan` and `start`."""

from hostward.api.upgrade_reasons import UpgradeReason
from hostward.api.upgrades import ClusterUpgrade, UpgradePhase
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.commands.upgrade.flags import LONG, Flags, Request, read_request, with_flags
from hostward.cli.commands.upgrade.plan import plan_for, show_plan
from hostward.cli.commands.upgrade.view import follow_up
from hostward.cli.options import DryRun, Format, NoWait, Output, Timeout, Yes, confirm
from hostward.cli.shared.nodes import choose_nodes
from hostward.cli.store import Store
from hostward.hub.features.upgrades import actions
from hostward.hub.features.upgrades.plan import Plan


@with_flags
async def preview(store: Store, flags: Flags, form: Output = Format.TEXT) -> None:
    """Show the order, and all that would stop it. It changes nothing, and exits 1 if something would."""
    request = await read_request(store, flags)
    made = await plan_for(store, request.upgrade, request.cluster)
    if form is Format.TEXT:
        show_plan(made)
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
    seconds = parse_duration(timeout).total_seconds()
    request = await read_request(store, flags)
    wanted = request.upgrade
    with output.aside_from(form):
        found = await store.find(ClusterUpgrade, wanted.name)
        if found:
            stored = await _start_again(store, found, request)
        else:
            await _check(store, request)
    if not found:
        confirm("Go on?", yes or dry_run)
        stored = await actions.create(store.client, wanted, request.script)
    if not dry_run:
        await follow_up(store, stored, f"Upgrade {stored.name} is stored.", None if no_wait else seconds, form)
    elif not (found and form is Format.TEXT and await actions.is_over(store.client, found)):
        secret = actions.script_secret(wanted, request.script)
        resources = [secret, wanted] if secret else [wanted]
        changes.preview(resources, form, f"start upgrade {wanted.name} of cluster {request.cluster.name}")


async def _check(store: Store, request: Request) -> None:
    """Show the plan of a new upgrade, and refuse one that could not begin."""
    await actions.check_new(store.client, request.upgrade, request.script)
    try:
        made = await plan_for(store, request.upgrade, request.cluster)
    except HostwardError as error:  # perhaps only the hub can reach the cluster
        output.say(f"The checks cannot be made from here, so the hub makes them. {describe(error)}")
        return
    show_plan(made)
    _refuse_unknown_skips(made)
    # What stops it may be the very thing that the upgrade before it is mending. The hub looks when its time comes.
    if made.stops and not any(finding.reason == UpgradeReason.QUEUED for finding in made.findings):
        raise HostwardError(f"{counted(len(made.stops), 'thing')} would stop this upgrade. Nothing was changed.")


def _refuse_unknown_skips(plan: Plan) -> None:
    for finding in plan.stops:
        if finding.reason == UpgradeReason.UNKNOWN_NODES:
            raise InputError(f"{finding.message} Nothing was changed.")


async def _start_again(store: Store, found: ClusterUpgrade, request: Request) -> ClusterUpgrade:
    """Give the flags to an upgrade that exists, unless it has ended."""
    await actions.check_same_job(store.client, found, request.upgrade, request.script)
    if await actions.is_over(store.client, found):
        again = f"To do it anew, give --name, or first run: {found.command('delete')}"
        if found.spec.target_version and found.status.phase is UpgradePhase.SUCCEEDED:
            order = (await plan_for(store, request.upgrade, request.cluster)).order
            if behind := [each.node for each in order if each.node not in found.spec.skip_nodes]:
                raise HostwardError(f"Upgrade {found.name} has ended, and {behind[0]} lacks its version. {again}")
        output.say(f"Upgrade {found.name} has run already, and nothing is done now. {again}")
        return found
    if added := [name for name in request.upgrade.spec.skip_nodes if name not in found.spec.skip_nodes]:
        await choose_nodes(store, request.cluster, added, "")
    return await actions.change(store.client, found, request.given, request.upgrade.spec.skip_nodes)
