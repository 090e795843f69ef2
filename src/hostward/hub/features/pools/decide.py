"""Decides which hosts a pool or a machine may take now, and words the cause when there is none."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from hostward.api.hosts import Host
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Condition
from hostward.api.names import POOL_DISABLED, is_moving, is_paused
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.networks import Network
from hostward.api.pools import WITHIN_GRANTS, GrantReason, HostGrant, HostPool, PoolReason, Requirements
from hostward.api.selectors import Requirement, Selector
from hostward.base.sizes import format_size
from hostward.base.text import counted
from hostward.hub.features.pools import selection
from hostward.hub.features.pools.limits import Limit
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.status import Cause, condition


@dataclass(frozen=True)
class HostSearch:
    """One pool's search for hosts, for itself or for a machine.

    Its messages count hosts and never name one, since a team may not see other teams' hosts. A machine's condition
    HostClaimed uses the pool's reasons.
    """

    pool: HostPool
    grants: Collection[HostGrant]
    held: Collection[Host] = ()
    networks: Collection[Network] = ()
    selector: Selector = field(default_factory=Selector)
    """The host selector of the machine that the search is for."""
    served_by: Callable[[str], Collection[NetworkDefinition]] = lambda host: ()
    """Gives the networks for which a host serves DHCP."""
    installs: bool = False
    """Whether it is for a machine that will install a node."""
    owns_node: Callable[[Host], bool] = lambda host: False
    """For a machine that adopts: whether its cluster has a Node that runs on the host."""

    def free_candidates(self, free: Iterable[Host]) -> Iterator[Host]:
        """Give the free hosts that the pool could take, best first."""
        suitable = (
            host
            for host in free
            if self._is_wanted(host) and self._meets_requirements(host) and not self._obstacle(host)
        )
        return selection.best_first(suitable, self.pool.spec.spread_by, self.held)

    def idle_candidates(self, idle: Iterable[Host]) -> Iterator[Host]:
        """Give the pool's idle hosts that the machine could take, best first."""
        suitable = (host for host in idle if self._is_own(host) and not self._idle_obstacle(host))
        return selection.best_first(suitable, self.pool.spec.spread_by, (h for h in self.held if h.spec.machine))

    def why_cannot_take(self) -> Cause | None:
        """Say why the pool may take no free host at all."""
        if POOL_DISABLED in self.pool.metadata.annotations:
            return Cause(PoolReason.POOL_DISABLED, f"The pool {self.pool.name} has the annotation {POOL_DISABLED}.")
        return None if self.grants else Cause(PoolReason.NO_GRANT, no_grant(self.pool.namespace))

    def why_network_unbound(self) -> Cause | None:
        """Say that a Network names the pool and has not bound it yet, if that is so."""
        name = self.pool.name
        if unbound := sorted(network.name for network in self.networks if not network.has_bound(name)):
            show = f"hostward network list -n {self.pool.namespace}"
            return Cause(
                PoolReason.NETWORK_NOT_BOUND,
                f"The pool {name} is not bound to the network {unbound[0]} yet. See: {show}",
            )
        return None

    def why_none_free(self, hosts: Iterable[Host], limits: Collection[Limit]) -> Cause:
        """Say why none of all the hosts can be taken."""
        wanted = [host for host in hosts if self._is_wanted(host)]
        others = [host for host in wanted if self._meets_requirements(host)]
        blocking = (limit for host in others for limit in limits if limit.bars(host))
        if limit := next(blocking, None):
            holds = f"its pools hold {len(limit.counted):,}"
            return Cause(
                PoolReason.QUOTA_REACHED, f"Grant {limit.owner.name} allows {counted(limit.most, 'host')}, and {holds}."
            )
        if self.pool.spec.replicas is not None:
            others = [host for host in others if not tenancy.belongs_to(host, self.pool)]
        if not others:
            unfit = _describe_unfit(
                [host for host in wanted if not self._meets_requirements(host)], self.pool.spec.requirements
            )
            whose = (
                f"the machine{self._selector_suffix} and its pool" if self.pool.spec.replicas is None else "the pool"
            )
            other = "No other" if self.pool.spec.replicas is not None and self.held else "No"
            advice = unfit or "Enrol one: hostward token create"
            return Cause(PoolReason.NO_MATCH, f"{other} host that this team may take matches {whose}. {advice}")
        counts = Counter(self._obstacle(host) or "being taken" for host in others)
        if self.installs and counts.keys() <= {selection.QUARANTINED, selection.RUNS_NODE}:
            cause = "Each is a node already, or holds another team's data. For details: hostward status"
            return Cause(
                MachineReason.HOSTS_KEPT,
                f"No matching host{self._selector_suffix} is free: {_format_counts(counts)}. {cause}",
            )
        waits = selection.NOT_CLEAN in counts and self.pool.spec.replicas is not None
        reason = PoolReason.WAITING_FOR_CLEAN_UP if waits else PoolReason.NO_FREE_HOST
        return Cause(reason, f"No matching host{self._selector_suffix} is free: {_format_counts(counts)}.")

    def why_none_idle(self) -> Cause:
        """Say why none of the pool's own hosts can go to the machine."""
        pool, wanted = self.pool, self.pool.spec.replicas or 0
        counts = Counter(self._idle_obstacle(host) or "being taken" for host in self.held if self._is_own(host))
        scale = f"hostward pool scale {pool.name} {wanted + 1} -n {pool.namespace}"
        advice = f"To take another: {scale}"
        if len(self.held) < wanted:
            advice = f"It is short of hosts. See: hostward pool show {pool.name} -n {pool.namespace}"
        if not counts:
            return Cause(
                PoolReason.NO_MATCH,
                f"The pool {pool.name} holds no host that matches the machine{self._selector_suffix}. {advice}",
            )
        causes = _format_counts(counts)
        return Cause(
            PoolReason.NO_FREE_HOST,
            f"No matching host{self._selector_suffix} of the pool {pool.name} is idle: {causes}. {advice}",
        )

    @property
    def _selector_suffix(self) -> str:
        selector = str(self.selector)
        return f" ({selector})" if selector else ""

    def _is_wanted(self, host: Host) -> bool:
        labels = host.labels
        wanted = self.selector.matches(labels) and self.pool.spec.selector.matches(labels)
        return wanted and tenancy.is_granted(host, self.grants)

    def _meets_requirements(self, host: Host) -> bool:
        return not selection.unmet_requirement(host, self.pool.spec.requirements)

    def _is_own(self, host: Host) -> bool:
        """Whether the pool holds the host and the machine matches it. Grants limit only what a team takes anew."""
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
        if why := selection.idle_obstacle(host) or self._findings_obstacle(host):
            return why
        return "" if addressed else "without an address"


def why_pool_unusable(machine: HostwardMachine, pool: HostPool | None) -> Cause | None:
    """Say why a machine cannot use its pool, if the pool is missing or paused."""
    name = machine.spec.pool
    if pool is None or pool.deleting:
        create = f"hostward pool create {name} -n {machine.namespace}"
        return Cause(MachineReason.POOL_MISSING, f"There is no pool {name}. Make it with: {create}")
    return (
        Cause(MachineReason.POOL_PAUSED, f"The pool {name} is paused.") if is_paused(pool) or is_moving(pool) else None
    )


def in_domain(selector: Selector, label: str, domain: str) -> Selector:
    """Narrow a selector to the hosts of one failure domain."""
    within = Requirement(key=label, operator="In", values=(domain,))
    return replace(selector, match_expressions=(*selector.match_expressions, within))


def no_grant(namespace: str) -> str:
    """Word the advice for a team that has no grant."""
    create = f"hostward grant create {namespace} --team {namespace}"
    return f"No grant lets the team {namespace} take hosts. An administrator can run: {create}"


def wanted_by(pool: HostPool) -> int:
    """Count the hosts that a pool wants for itself. A pool that follows its machines, or is deleted, wants none."""
    return 0 if pool.deleting else pool.spec.replicas or 0


def readiness(search: HostSearch, shortage: Cause | None) -> Condition:
    """Make a pool's Ready condition. `shortage` says why a pool with `replicas` has too few hosts."""
    pool, held = search.pool, len(search.held)
    if pool.deleting:
        return condition(
            "Ready", False, PoolReason.DELETING, f"It still holds {counted(held, 'host')}. Delete its machines."
        )
    if pool.spec.replicas is None:
        if why := search.why_cannot_take() or search.why_network_unbound():
            return condition("Ready", False, *why)
        return condition("Ready", True, PoolReason.FOLLOWS_MACHINES, "It takes a host for each of its machines.")
    holds = f"It holds {held:,} of {counted(pool.spec.replicas, 'host')}."
    if shortage:
        return condition("Ready", False, shortage.reason, f"{holds} {shortage.message}")
    if held > pool.spec.replicas:
        return condition(
            "Ready", False, PoolReason.HOSTS_IN_USE, f"{holds} It gives back none that runs a machine, or is paused."
        )
    if why := search.why_network_unbound():
        return condition("Ready", False, *why)
    # A restore drops the facts, and a host that has not reported them again is not known to be unfit.
    online_idle = (host for host in search.held if host.idle and host.status.link)
    if unfit := sum(not selection.fits(host, pool.spec) for host in online_idle):
        holds += f" {unfit:,} no longer match it, and go to no machine. Scale down and up again to swap them."
    return condition("Ready", True, PoolReason.FULL, holds)


def within_grants_condition(search: HostSearch, limits: Collection[Limit]) -> Condition:
    """Make a pool's condition WithinGrants."""
    stays = "None is taken away."
    if outside := sum(not tenancy.is_granted(host, search.grants) for host in search.held):
        message = f"No grant covers {outside:,} of its hosts. {stays}"
        return condition(WITHIN_GRANTS, False, PoolReason.NOT_GRANTED, message)
    for limit in limits:
        over = len(limit.counted) - limit.most
        if over > 0 and any(host.name in limit.counted for host in search.held):
            message = f"The team holds {over:,} more than the {limit.most:,} that grant {limit.owner.name} allows."
            return condition(WITHIN_GRANTS, False, PoolReason.OVER_QUOTA, f"{message} {stays}")
    return condition(WITHIN_GRANTS, True, PoolReason.GRANTED)


def grant_readiness(grant: HostGrant, held: Collection[Host]) -> Condition:
    """Make a grant's Ready condition."""
    most, holds = grant.spec.max_hosts, f"The team {grant.spec.namespace} holds {counted(len(held), 'host')} under it"
    if most is None or len(held) <= most:
        return condition(
            "Ready", True, GrantReason.WITHIN_QUOTA, f"{holds}." if most is None else f"{holds}, of {most:,}."
        )
    pools = Counter(f"in pool {host.spec.pool.name}" for host in held if host.spec.pool)
    message = f"{holds}, {len(held) - most:,} over the limit of {most:,}: {_format_counts(pools)}. None is taken away."
    return condition("Ready", False, GrantReason.OVER_QUOTA, message)


def _format_counts(counts: Counter[str]) -> str:
    return ", ".join(f"{count:,} {words}" for words, count in sorted(counts.items()))


def _describe_unfit(hosts: list[Host], wanted: Requirements | None) -> str:
    """Say which requirements the hosts miss, and the most that any has. A host reports less than is fitted."""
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
