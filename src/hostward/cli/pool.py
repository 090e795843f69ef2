"""`hostward pool`."""

from typing import Annotated, Literal

from typer import Argument, Option

from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta, find_condition, ready_message
from hostward.api.names import pause_of
from hostward.api.pools import MOST_HOSTS, WITHIN_GRANTS, HostPool, HostPoolSpec, Requirements
from hostward.api.selectors import parse_labels, parse_selector
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
from hostward.base.sizes import parse_size
from hostward.base.text import counted
from hostward.cli import changes, output
from hostward.cli.arguments import PoolName
from hostward.cli.main import new_app
from hostward.cli.options import (
    AllTeams,
    DryRun,
    Format,
    HostSelector,
    NoWait,
    Output,
    Timeout,
    Yes,
    checked_name,
    confirm,
)
from hostward.cli.shared.hosts import visible_hosts
from hostward.cli.store import Store, command
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.kube.codec import decode_object, manifest_of

app = new_app(no_args_is_help=True)

_PASSING = ("Filling", "WaitingForCleanUp")
_HAS_ITS_HOSTS = ("Full", "NetworkNotBound")


@command(app, "create")
async def create(
    store: Store,
    name: PoolName,
    replicas: Annotated[
        int | None, Option(min=0, max=MOST_HOSTS, help="How many hosts it holds. Default: one for each machine.")
    ] = None,
    selector: HostSelector = "",
    cpus: Annotated[int | None, Option(min=1, help="Only hosts with this many CPUs, or more.")] = None,
    memory: Annotated[str | None, Option(metavar="SIZE", help="The same for usable memory, such as 15Gi.")] = None,
    disk: Annotated[str | None, Option(metavar="SIZE", help="The same for the largest disk, such as 500G.")] = None,
    architecture: Annotated[Literal["amd64", "arm64"] | None, Option("--arch", help="Only such hosts.")] = None,
    spread_by: Annotated[str | None, Option(metavar="LABEL", help="Take hosts evenly over its values.")] = None,
    wipe_volumes: Annotated[
        bool, Option("--wipe-volumes", help="Delete hostPath and local volumes' data at each clean-up of a host.")
    ] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
    yes: Yes = False,
    form: Output = Format.TEXT,
) -> None:
    """Make a pool of hosts for the team. Run it again to set the pool anew."""
    seconds = parse_duration(timeout).total_seconds()
    for size in filter(None, (memory, disk)):
        parse_size(size)
    parse_labels([f"{spread_by}="] if spread_by else [])
    needs = Requirements(cpus=cpus, memory=memory, disk=disk, architecture=architecture)
    spec = HostPoolSpec(
        replicas=replicas,
        selector=parse_selector(selector),
        requirements=None if needs == Requirements() else needs,
        spread_by=spread_by or None,
        wipe_volumes=wipe_volumes,
    )
    pool = HostPool(metadata=ObjectMeta(name=checked_name(name, "pool"), namespace=store.namespace), spec=spec)
    if not dry_run:
        _confirm_shrinking(await store.find(HostPool, name), replicas, yes)
    await changes.create_or_update(store, pool, "pool", dry_run, form, _described(spec))
    if replicas is not None and not (dry_run or no_wait):
        await _follow(store, name, seconds, quiet=form is not Format.TEXT)


@command(app, "scale")
async def scale(
    store: Store,
    name: PoolName,
    replicas: Annotated[int, Argument(metavar="COUNT", min=0, max=MOST_HOSTS, help="How many hosts it is to hold.")],
    no_wait: NoWait = False,
    timeout: Timeout = "2m",
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Set how many hosts a pool holds. Idle hosts that it gives back are cleaned; one that runs a machine stays."""
    seconds, pool = parse_duration(timeout).total_seconds(), await store.require(HostPool, name, "pool")
    if dry_run:
        await changes.require_right(store, "patch", pool)
        return output.say(f"Would scale the pool {name} from {pool.status.replicas:,} to {counted(replicas, 'host')}.")
    _confirm_shrinking(pool, replicas, yes)
    await store.client.patch(pool, {"spec": {"replicas": replicas}}, checked=False)
    if no_wait:
        return output.say(f"The pool {name} is to hold {counted(replicas, 'host')}.")
    return await _follow(store, name, seconds)


@command(app, "list")
async def list_pools(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List pools."""

    def row(pool: HostPool) -> dict[str, object]:
        spec, status = pool.spec, pool.status
        counts = {
            "WANTED": "" if spec.replicas is None else spec.replicas,
            "HOSTS": status.replicas,
            "IDLE": status.idle,
        }
        return {"NAME": pool.name, **counts, "SELECTOR": spec.selector} | output.readiness(status.conditions)

    await output.list_kind(
        store, HostPool, form, row, "There are no pools. Make one: hostward pool create NAME", all_teams
    )


@command(app, "show")
async def show(store: Store, name: PoolName, form: Output = Format.TEXT) -> None:
    """Show how a pool stands, and its hosts. With -o json: {"pool", "hosts"}."""
    pool = await store.require(HostPool, name, "pool")
    visible = (decode_object(item, Host) for item in await visible_hosts(store))
    hosts = [host for host in visible if host.spec.pool and host.spec.pool.key == pool.key]
    if form is not Format.TEXT:
        return output.document({"pool": manifest_of(pool), "hosts": list(map(manifest_of, hosts))}, form)
    output.say(f"Pool {pool.key}: {_described(pool.spec)}.\n{ready_message(pool.status.conditions)}")
    if (granted := find_condition(pool.status.conditions, WITHIN_GRANTS)) and granted.message:
        output.say(granted.message)
    spread = [pool.spec.spread_by] if pool.spec.spread_by else []
    rows = [
        [
            *(host.name, host.status.phase or "", "yes" if host.status.link else "no"),
            host.spec.machine.name if host.spec.machine else "",
            " ".join(each.address for each in host.status.addresses if not each.detached),
            *(host.labels.get(label, "") for label in spread),
        ]
        for host in hosts
    ]
    return (
        output.table(["HOST", "PHASE", "ONLINE", "MACHINE", "LEASED", *map(str.upper, spread)], rows) if rows else None
    )


@command(app, "delete")
async def delete(store: Store, name: PoolName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Delete a pool."""
    effect = "Its idle hosts are cleaned, and it goes once its machines hold no host."
    await changes.delete(store, HostPool, name, "pool", effect, dry_run, yes)


def _described(spec: HostPoolSpec) -> str:
    needs = spec.requirements or Requirements()
    terms = [str(spec.selector), needs.architecture, needs.cpus and counted(needs.cpus, "CPU")]
    terms += [needs.memory and f"{needs.memory} of memory", needs.disk and f"a disk of {needs.disk}"]
    which = f" with {', '.join(map(str, filter(None, terms)))}" if any(terms) else ""
    spread = f", spread by {spec.spread_by}" if spec.spread_by else ""
    wipe = ", and each clean-up deletes the data of the host's volumes" if spec.wipe_volumes else ""
    if spec.replicas is None:
        return f"it takes granted hosts{which} for its machines{spread}{wipe}"
    return f"it wants {counted(spec.replicas, 'host')}{which}{spread}{wipe}"


def _confirm_shrinking(pool: HostPool | None, replicas: int | None, yes: bool) -> None:
    if pool and (going := min(pool.status.idle, pool.status.replicas - (replicas or 0))) > 0:
        what = "accounts, homes and volume data" if pool.spec.wipe_volumes else "accounts and homes"
        confirm(f"Give back {counted(going, 'idle host')}? The team's {what} on them are removed.", yes)


async def _follow(store: Store, name: str, seconds: float, *, quiet: bool = False) -> None:
    held = 0

    def judge(_: str, pool: HostPool | None) -> Verdict:
        nonlocal held
        if pool is None:
            return Failed("It has been deleted.")
        if why := pause_of(pool):
            return Failed(f"It is paused. {why}")
        held, ready = pool.status.replicas, find_condition(pool.status.conditions, "Ready")
        if ready is None or pool.status.observed_generation != pool.metadata.generation:
            return Waiting()
        if ready.reason in _HAS_ITS_HOSTS:
            return Done("" if quiet else f"pool {name} holds {counted(held, 'host')}")
        return Waiting(ready.message) if ready.reason in _PASSING else Failed(ready.message)

    try:
        await follow(store, HostPool, [name], judge, seconds)
    except HostwardError:
        again = f"The pool {name} is not at its size, and goes on trying. See: hostward pool show {name}"
        raise (PartialError if held else HostwardError)(f"{again} -n {store.namespace}") from None
