"""What a pool or a machine may take now, and why there is nothing."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition
from hostward.api.names import POOL_DISABLED, is_moving, is_paused
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import WITHIN_GRANTS, HostGrant, HostPool, Requirements
from hostward.api.selectors import Requirement, Selector
from hostward.base.sizes import format_size
from hostward.base.text import counted
from hostward.hub.features.pools import selection
from hostward.hub.features.pools.limits import Limit
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import Cause, condition


@dataclass(frozen=True)
class HostSearch:
    """One pool's look for hosts, for itself or for a machine. Its answers count hosts and never name one."""

    pool: HostPool
    grants: Collection[HostGrant]
    held: Collection[Host] = ()
    networks: Collection[Network] = ()
    selector: Selector = field(default_factory=Selector)
    """The machine's."""
    served_by: Callable[[str], Collection[NetworkDefinition]] = lambda host: ()
    installs: bool = False
    """Whether it is for a machine that will install a node."""
    owns_node: Callable[[Host], bool] = lambda host: False
    """For a machine that adopts: whether its cluster has a Node that runs on the host."""

    def from_stock(self, free: Iterable[Host]) -> Iterator[Host]:
        suitable = (host for host in free if self._is_wanted(host) and self._suits(host) and not self._obstacle(host))
        return selection.best_first(suitable, self.pool.spec.spread_by, self.held)

    def from_pool(self, idle: Iterable[Host]) -> Iterator[Host]:
        suitable = (host for host in idle if self._is_own(host) and not self._idle_obstacle(host))
        return selection.best_first(suitable, self.pool.spec.spread_by, (h for h in self.held if h.spec.machine))

    def stock_is_closed(self) -> Cause | None:
        if POOL_DISABLED in self.pool.metadata.annotations:
            return Cause("PoolDisabled", f"The pool {self.pool.name} has the annotation {POOL_DISABLED}.")
        return None if self.grants else Cause("NoGrant", no_grant(self.pool.namespace))

    def unbound(self) -> Cause | None:
        name = self.pool.name
        if late := sorted(network.name for network in self.networks if not network.has_bound(name)):
            show = f"hostward network list -n {self.pool.namespace}"
            return Cause("NetworkNotBound", f"The pool {name} is not bound to the network {late[0]} yet. See: {show}")
        return None

    def why_none_in_stock(self, hosts: Iterable[Host], limits: Collection[Limit]) -> Cause:
        wanted = [host for host in hosts if self._is_wanted(host)]
        others = [host for host in wanted if self._suits(host)]
        barring = (limit for host in others for limit in limits if limit.bars(host))
        if limit := next(barring, None):
            holds = f"its pools hold {len(limit.counted):,}"
            return Cause("QuotaReached", f"Grant {limit.owner.name} allows {counted(limit.most, 'host')}, and {holds}.")
        if self.pool.spec.replicas is not None:
            others = [host for host in others if not tenancy.belongs_to(host, self.pool)]
        if not others:
            unfit = _unfit([host for host in wanted if not self._suits(host)], self.pool.spec.requirements)
            whose = f"the machine{self._asked} and its pool" if self.pool.spec.replicas is None else "the pool"
            other = "No other" if self.pool.spec.replicas is not None and self.held else "No"
            advice = unfit or "Enrol one: hostward token create"
            return Cause("NoMatch", f"{other} host that this team may take matches {whose}. {advice}")
        counts = Counter(self._obstacle(host) or "being taken" for host in others)
        if self.installs and counts.keys() <= {selection.QUARANTINED, selection.RUNS_NODE}:
            cause = "Each is a node already, or holds another team's data. For details: hostward status"
            return Cause("HostsKept", f"No matching host{self._asked} is free: {_listed(counts)}. {cause}")
        waits = selection.NOT_CLEAN in counts and self.pool.spec.replicas is not None
        reason = "WaitingForCleanUp" if waits else "NoFreeHost"
        return Cause(reason, f"No matching host{self._asked} is free: {_listed(counts)}.")

    def why_none_in_pool(self) -> Cause:
        pool, wanted = self.pool, self.pool.spec.replicas or 0
        counts = Counter(self._idle_obstacle(host) or "being taken" for host in self.held if self._is_own(host))
        scale = f"hostward pool scale {pool.name} {wanted + 1} -n {pool.namespace}"
        advice = f"To take another: {scale}"
        if len(self.held) < wanted:
            advice = f"It is short of hosts. See: hostward pool show {pool.name} -n {pool.namespace}"
        if not counts:
            return Cause(
                "NoMatch", f"The pool {pool.name} holds no host that matches the machine{self._asked}. {advice}"
            )
        causes = _listed(counts)
        return Cause("NoFreeHost", f"No matching host{self._asked} of the pool {pool.name} is idle: {causes}. {advice}")

    @property
    def _asked(self) -> str:
        return f" ({selector})" if (selector := str(self.selector)) else ""

    def _is_wanted(self, host: Host) -> bool:
        labels = host.labels
        wanted = self.selector.matches(labels) and self.pool.spec.selector.matches(labels)
        return wanted and tenancy.is_granted(host, self.grants)

    def _suits(self, host: Host) -> bool:
        return not selection.unmet_requirement(host, self.pool.spec.requirements)

    def _is_own(self, host: Host) -> bool:
        """Grants are not asked again: they bound what a team takes, and not what it does with what it holds."""
        own = tenancy.belongs_to(host, self.pool)
        return own and self.selector.matches(host.labels) and selection.fits(host, self.pool.spec)

    def _obstacle(self, host: Host) -> str:
        kept = tenancy.is_dhcp_host_of_others(self.pool.namespace, self.served_by(host.name))
        return selection.obstacle(host) or self._findings_obstacle(host) or ("kept for DHCP" if kept else "")

    def _findings_obstacle(self, host: Host) -> str:
        if not host.is_kept:
            return ""
        team, owns_node = self.pool.namespace, self.owns_node(host)
        if why := selection.findings_obstacle(host, team, installs=self.installs, owns_node=owns_node):
            return why
        # Nobody has asked for the data that is there already to be deleted.
        would_wipe = self.pool.spec.wipe_volumes and host.spec.pool is None and not host.findings.node
        return "kept with data that this pool would wipe" if would_wipe else ""

    def _idle_obstacle(self, host: Host) -> str:
        addressed = all(network.address_of(host) for network in self.networks)
        return (
            selection.idle_obstacle(host)
            or self._findings_obstacle(host)
            or ("" if addressed else "without an address")
        )


def why_pool_unusable(machine: HostwardMachine, pool: HostPool | None) -> Cause | None:
    name = machine.spec.pool
    if pool is None or pool.deleting:
        create = f"hostward pool create {name} -n {machine.namespace}"
        return Cause("PoolMissing", f"There is no pool {name}. Make it with: {create}")
    return Cause("PoolPaused", f"The pool {name} is paused.") if is_paused(pool) or is_moving(pool) else None


def in_domain(selector: Selector, label: str, domain: str) -> Selector:
    within = Requirement(key=label, operator="In", values=(domain,))
    return replace(selector, match_expressions=(*selector.match_expressions, within))


def no_grant(namespace: str) -> str:
    create = f"hostward grant create {namespace} --team {namespace}"
    return f"No grant lets the team {namespace} take hosts. An administrator can run: {create}"


def wanted_by(pool: HostPool) -> int:
    """A pool that follows its machines, or is going, wants no host beyond theirs."""
    return 0 if pool.deleting else pool.spec.replicas or 0


def readiness(search: HostSearch, shortage: Cause | None) -> Condition:
    """`shortage`: why a pool with `replicas` has too few. The first row that fits decides."""
    pool, held = search.pool, len(search.held)
    if pool.deleting:
        return condition("Ready", False, "Deleting", f"It still holds {counted(held, 'host')}. Delete its machines.")
    if pool.spec.replicas is None:
        if why := search.stock_is_closed() or search.unbound():
            return condition("Ready", False, *why)
        return condition("Ready", True, "FollowsMachines", "It takes a host for each of its machines.")
    holds = f"It holds {held:,} of {counted(pool.spec.replicas, 'host')}."
    if shortage:
        return condition("Ready", False, shortage.reason, f"{holds} {shortage.message}")
    if held > pool.spec.replicas:
        return condition("Ready", False, "HostsInUse", f"{holds} It gives back none that runs a machine, or is paused.")
    if why := search.unbound():
        return condition("Ready", False, *why)
    # A restore drops the facts, and a host that has not reported them again is not known to be unfit.
    if unfit := sum(bool(h.idle and h.status.link) and not selection.fits(h, pool.spec) for h in search.held):
        holds += f" {unfit:,} no longer match it, and go to no machine. Scale down and up again to swap them."
    return condition("Ready", True, "Full", holds)


def within_grants_condition(search: HostSearch, limits: Collection[Limit]) -> Condition:
    stays = "None is taken away."
    if outside := sum(not tenancy.is_granted(host, search.grants) for host in search.held):
        message = f"No grant covers {outside:,} of its hosts. {stays}"
        return condition(WITHIN_GRANTS, False, "NotGranted", message)
    for limit in limits:
        over = len(limit.counted) - limit.most
        if over > 0 and any(host.name in limit.counted for host in search.held):
            message = f"The team holds {over:,} more than the {limit.most:,} that grant {limit.owner.name} allows."
            return condition(WITHIN_GRANTS, False, "OverQuota", f"{message} {stays}")
    return condition(WITHIN_GRANTS, True, "Granted")


def grant_readiness(grant: HostGrant, held: Collection[Host]) -> Condition:
    most, holds = grant.spec.max_hosts, f"The team {grant.spec.namespace} holds {counted(len(held), 'host')} under it"
    if most is None or len(held) <= most:
        return condition("Ready", True, "WithinQuota", f"{holds}." if most is None else f"{holds}, of {most:,}.")
    pools = Counter(f"in pool {host.spec.pool.name}" for host in held if host.spec.pool)
    message = f"{holds}, {len(held) - most:,} over the limit of {most:,}: {_listed(pools)}. None is taken away."
    return condition("Ready", False, "OverQuota", message)


def _listed(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {words}" for words, count in sorted(counts.items()))


def _unfit(hosts: list[Host], wanted: Requirements | None) -> str:
    """With the most that any of them has, since a host reports less memory than is fitted."""
    causes = []
    for name, count in sorted(Counter(selection.unmet_requirement(host, wanted) for host in hosts).items()):
        short = [host for host in hosts if selection.unmet_requirement(host, wanted) == name]
        words = {
            "architecture": "another architecture",
            "cpus": f"too few CPUs (at most {max(host.status.facts.cpus for host in short)})",
            "memory": f"too little memory (at most {format_size(max(h.status.facts.memory_bytes for h in short))})",
            "disk": f"too small a disk (at most {format_size(max(map(selection.largest_disk, short)))})",
        }
        causes.append(f"{count:,} {'has' if count == 1 else 'have'} {words[name]}")
    return f"Of those with its labels, {', '.join(causes)}." if causes else ""
