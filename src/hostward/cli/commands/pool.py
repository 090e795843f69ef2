"""Manage a team's pools of hosts."""

from typing import Annotated, Literal

from typer import Argument, Option

from hostward.api.hosts import Host
from hostward.api.meta import Key, find_condition, ready_message
from hostward.api.names import pause_of
from hostward.api.pools import MOST_HOSTS, WITHIN_GRANTS, HostPool, HostPoolSpec, Requirements
from hostward.api.selectors import parse_selector
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, PartialError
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
from hostward.hub.features.pools import actions
from hostward.kube.codec import decode_object, manifest_of

app = new_app(no_args_is_help=True)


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
    needs = Requirements(cpus=cpus, memory=memory, disk=disk, architecture=architecture)
    spec = HostPoolSpec(
        replicas=replicas,
        selector=parse_selector(selector),
        requirements=None if needs == Requirements() else needs,
        spread_by=spread_by or None,
        wipe_volumes=wipe_volumes,
    )
    pool = actions.new_pool(Key(store.namespace, checked_name(name, "pool")), spec)
    _confirm_shrinking(await store.find(HostPool, name), replicas, yes or dry_run)
    changes.report_stored(store, pool, await actions.set_pool(store.client, pool), "pool", form, _describe_spec(spec))
    if replicas is not None and not (dry_run or no_wait):
        await _wait_for_size(store, name, seconds, quiet=form is not Format.TEXT)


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
    seconds = parse_duration(timeout).total_seconds()
    pool = await store.require(HostPool, name, "pool")
    _confirm_shrinking(pool, replicas, yes or dry_run)
    await actions.scale_pool(store.client, pool, replicas)
    if dry_run:
        return output.say(f"Would scale the pool {name} from {pool.status.replicas:,} to {counted(replicas, 'host')}.")
    if no_wait:
        return output.say(f"The pool {name} is to hold {counted(replicas, 'host')}.")
    return await _wait_for_size(store, name, seconds)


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
    """Show a pool's state and its hosts. With -o json: {"pool", "hosts"}."""
    pool = await store.require(HostPool, name, "pool")
    visible = (decode_object(item, Host) for item in await visible_hosts(store))
    hosts = [host for host in visible if host.spec.pool and host.spec.pool.key == pool.key]
    if form is not Format.TEXT:
        return output.document({"pool": manifest_of(pool), "hosts": list(map(manifest_of, hosts))}, form)
    output.say(f"Pool {pool.key}: {_describe_spec(pool.spec)}.\n{ready_message(pool.status.conditions)}")
    if (granted := find_condition(pool.status.conditions, WITHIN_GRANTS)) and granted.message:
        output.say(granted.message)
    spread = [pool.spec.spread_by] if pool.spec.spread_by else []
    rows = [
        [
            host.name,
            host.status.phase or "",
            "yes" if host.status.link else "no",
            host.spec.machine.name if host.spec.machine else "",
            " ".join(each.address for each in host.status.addresses if not each.detached),
            *(host.labels.get(label, "") for label in spread),
        ]
        for host in hosts
    ]
    if rows:
        output.table(["HOST", "PHASE", "ONLINE", "MACHINE", "LEASED", *map(str.upper, spread)], rows)
    return None


@command(app, "delete")
async def delete(store: Store, name: PoolName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Delete a pool."""
    effect = "Its idle hosts are cleaned, and it goes once its machines hold no host."
    await changes.confirm_and_delete(store, HostPool, name, "pool", effect, yes, actions.delete_pool)


def _describe_spec(spec: HostPoolSpec) -> str:
    needs = spec.requirements or Requirements()
    terms = [term for term in (str(spec.selector), needs.architecture) if term]
    if needs.cpus:
        terms.append(counted(needs.cpus, "CPU"))
    if needs.memory:
        terms.append(f"{needs.memory} of memory")
    if needs.disk:
        terms.append(f"a disk of {needs.disk}")
    which = f" with {', '.join(terms)}" if terms else ""
    spread = f", spread by {spec.spread_by}" if spec.spread_by else ""
    wipe = ", and each clean-up deletes the data of the host's volumes" if spec.wipe_volumes else ""
    if spec.replicas is None:
        return f"it takes granted hosts{which} for its machines{spread}{wipe}"
    return f"it wants {counted(spec.replicas, 'host')}{which}{spread}{wipe}"


def _confirm_shrinking(pool: HostPool | None, replicas: int | None, yes: bool) -> None:
    if pool and (going := actions.count_given_back(pool, replicas)):
        what = "accounts, homes and volume data" if pool.spec.wipe_volumes else "accounts and homes"
        confirm(f"Give back {counted(going, 'idle host')}? The team's {what} on them are removed.", yes)


async def _wait_for_size(store: Store, name: str, seconds: float, *, quiet: bool = False) -> None:
    held = 0

    def judge(_: str, pool: HostPool | None) -> Verdict:
        nonlocal held
        if pool is None:
            return Failed("It has been deleted.")
        if why := pause_of(pool):
            return Failed(f"It is paused. {why}")
        held = pool.status.replicas
        match actions.sizing_of(pool):
            case actions.Sizing.UNOBSERVED:
                return Waiting()
            case actions.Sizing.FILLING:
                return Waiting(ready_message(pool.status.conditions))
            case actions.Sizing.REACHED:
                return Done("" if quiet else f"pool {name} holds {counted(held, 'host')}")
            case actions.Sizing.STUCK:
                return Failed(ready_message(pool.status.conditions))

    try:
        await follow(store, HostPool, [name], judge, seconds)
    except HostwardError:
        again = f"The pool {name} is not at its size, and goes on trying. See: hostward pool show {name}"
        raise (PartialError if held else HostwardError)(f"{again} -n {store.namespace}") from None
