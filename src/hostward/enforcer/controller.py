"""Brings the kernel's rules up to date with the cluster and the node's pods, and works out the enforcer's status."""

import time

from hostward.base.text import first_few
from hostward.enforcer import decide, ruleset
from hostward.enforcer.attachments import Attachments, bridge_ports
from hostward.enforcer.cache import ClusterCache
from hostward.enforcer.kernel import Kernel
from hostward.enforcer.objects import Attachment
from hostward.wire.network_policy import Reason, Status

_BLOCKED_SECONDS = 60
"""How long a bridge port may be blocked before that is reported. Every pod is blocked briefly as it starts or stops."""
_API_GRACE_SECONDS = 10
"""How long a failure to read the cluster goes unreported. A new login may come just before its rights."""


class Controller:
    """Compiles new rules whenever the cluster or the node's pods change."""

    def __init__(self, own_range: str, cache: ClusterCache, attachments: Attachments, kernel: Kernel) -> None:
        self._own_range = own_range
        self._cache = cache
        self._attachments = attachments
        self._kernel = kernel
        self._attached: list[Attachment] = []
        self._admitted: set[str] | None = None
        """The ports that the rules let through. None until rules have been made from the cluster's objects."""
        self._blocked_since: dict[str, float] = {}
        self._last_current = time.monotonic()

    def reconcile(self) -> Status:
        """Run one pass, and return the enforcer's status."""
        ports = bridge_ports()
        attached = self._attachments.behind(ports)
        rules = self._kernel.rules
        if not (rules or ports):  # at boot, and on a new node: no pod gets traffic until the cluster has been read
            rules = ruleset.render([], self._own_range)
        # When enforcement is switched on, the first rules would cut off a running pod that has no CNI result.
        may_compile = bool(rules) or len(attached) == len(ports)
        if may_compile and (self._cache.changed.is_set() or attached != self._attached or self._admitted is None):
            self._cache.changed.clear()
            if (cluster := self._cache.snapshot()) is not None:
                pods = decide.local_pods(cluster, attached, self._own_range)
                rules = ruleset.render(pods, self._own_range)
                self._admitted = {pod.interface for pod in pods}
        self._attached = attached
        self._kernel.ensure_loaded(rules)
        now = time.monotonic()
        through = self._admitted if may_compile else {each.interface for each in attached}
        self._blocked_since = {port: self._blocked_since.get(port, now) for port in ports - (through or set())}
        return self._status(now)

    def _status(self, now: float) -> Status:
        starting = Status(Reason.STARTING, "The enforcer is reading the cluster's policies.")
        if self._kernel.problem:
            return self._kernel.problem
        problem = self._cache.problem
        if problem is None or problem.reason is Reason.STARTING:
            self._last_current = now
        elif now - self._last_current >= _API_GRACE_SECONDS:
            return problem
        blocked = [port for port, since in self._blocked_since.items() if now - since >= _BLOCKED_SECONDS]
        if blocked and problem is None:
            return Status(Reason.PODS_UNKNOWN, self._about_blocked(blocked))
        if problem and problem.reason is Reason.STARTING:
            return problem
        return starting if self._admitted is None else Status(Reason.ENFORCING)

    def _about_blocked(self, ports: list[str]) -> str:
        pods = {each.interface: f"{each.namespace}/{each.name}" for each in self._attached}
        names = first_few(sorted(pods.get(port, port) for port in ports), 3)
        if self._admitted is None:
            return f"Enforcement has not begun, because the container runtime has no record of the pods behind {names}."
        return f"No traffic passes for {names}, which the enforcer cannot match with a pod of the cluster."
