"""Builds the `network-policy` setting, which runs the enforcer on each host, and records the hosts' reports."""

from collections.abc import Callable

import msgspec

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.init_locks import ClusterInitLock
from hostward.api.machines import HostwardMachine
from hostward.api.network_policy import EnforcerStatus, PolicyMode
from hostward.base.clock import now
from hostward.base.errors import HostwardError, describe
from hostward.base.json_text import decode_json
from hostward.base.text import printable, shortened
from hostward.hub.features.clusters import policy_decide, policy_login
from hostward.hub.features.clusters.pod_network import cached_member_of
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.hub.workloads.authority import read_keys
from hostward.kube.errors import KubeError
from hostward.wire import link_pb2 as pb
from hostward.wire import network_policy as wire
from hostward.wire.network_policy import Reason
from hostward.wire.protocol import NETWORK_POLICY_SETTING

_REMOVAL = wire.Document(wire.VERSION)
_LEFT_TO_CLEAN_UP = wire.Document(wire.VERSION, left_to_clean_up=True)
_NO_CHANGE = _LEFT_TO_CLEAN_UP
"""An agent that takes this document installs and removes nothing. Its answer shows that it knows the setting."""
_CAN_ENFORCE = EnforcerStatus(reason=Reason.STARTING.value, message="Its agent has yet to start the enforcer.")


class NetworkPolicySource:
    """Gives each host its `network-policy` setting.

    Register it before the pod network's source, so that an agent has it before any pod can start.
    """

    name = NETWORK_POLICY_SETTING

    def __init__(self, context: Context) -> None:
        self._context = context

    def on_change(self, wake: Callable[[str], None]) -> None:
        """Wake the hosts whose setting may have changed. The pod network's source does that for a change of range."""
        caches = self._context.caches

        def machine_changed(old: HostwardMachine | None, new: HostwardMachine | None) -> None:
            if old and new and old.status.enforcer != new.status.enforcer:
                caches.wake_hosts_of([new], wake)

        def cluster_changed(old: HostwardCluster | None, new: HostwardCluster | None) -> None:
            if new and new.policy_mode != (old.policy_mode if old else None):
                caches.wake_hosts_of(caches.machines_in(new.key), wake)

        def lock_changed(old: ClusterInitLock | None, new: ClusterInitLock | None) -> None:
            if lock := new or old:
                caches.wake_hosts_of(caches.machines_in(lock.key), wake)

        caches.of(ClusterInitLock).subscribe(lock_changed)
        caches.machines.subscribe(machine_changed)
        caches.clusters.subscribe(cluster_changed)

    def open(self, host: Host) -> "_Channel":
        return _Channel(self._context)


class _Channel:
    """The setting on one host's link."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._in_use = False
        self._has_reported = False
        self._state: wire.State | None = None

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._in_use = self._has_reported = True
        self._state = state_in(report)

    def document(self, host: Host) -> bytes | None:
        wanted = self._wanted(host)
        _, cluster = self._machine_and_cluster(host)
        is_asking = cluster is not None and cluster.policy_mode is PolicyMode.WAITING_FOR_AGENT
        self._in_use = self._in_use or bool(wanted and (wanted.enforcement or is_asking))
        return msgspec.json.encode(wanted) if wanted and self._in_use else None

    def _wanted(self, host: Host) -> wire.Document | None:
        """Give the host's document, or None to leave the host as it is.

        What the hub does not know never ends enforcement.
        """
        machine, cluster = self._machine_and_cluster(host)
        if tenancy.is_left_over(host) or tenancy.is_orphaned(host, machine):
            return None
        if machine is None or tenancy.is_releasing_host(machine):
            may_run_pods = (host.spec.dirty and not host.idle) or host.findings.node
            return _LEFT_TO_CLEAN_UP if may_run_pods else _REMOVAL
        if cluster is None or (machine.spec.adopt is not None and not cluster.has_default_network):
            return None
        if not cluster.has_default_network or cluster.policy_mode is PolicyMode.DISABLED:
            return _REMOVAL
        member = cached_member_of(self._context.caches, machine, cluster)
        if member is None:
            return None
        # A new cluster's pod network does not wait for the status, so its enforcer must not either.
        is_new = policy_decide.is_new(cluster, self._context.caches.init_state_of(cluster))
        mode = PolicyMode.ENFORCED if is_new else cluster.policy_mode
        if mode is not PolicyMode.ENFORCED:
            return _NO_CHANGE if mode is PolicyMode.WAITING_FOR_AGENT else None
        certificate = machine.status.enforcer.certificate if machine.status.enforcer else ""
        return wire.Document(wire.VERSION, wire.Enforcement(member.range, certificate))

    async def before_sending(self, host: Host) -> None:
        return None

    async def record(self, host: Host) -> None:
        if not self._has_reported:
            return
        machine, cluster = self._machine_and_cluster(host)
        if not (
            machine
            and cluster
            and tenancy.has_claimed(machine, host)
            and cached_member_of(self._context.caches, machine, cluster)
        ):
            return
        status = await self._status_of(machine, cluster)
        if status != machine.status.enforcer:
            changed = msgspec.structs.replace(machine.status, enforcer=status)
            await self._context.client.replace_status(machine, changed, checked=False)

    async def _status_of(self, machine: HostwardMachine, cluster: HostwardCluster) -> EnforcerStatus | None:
        state = self._state
        if state is None:
            return _CAN_ENFORCE if cluster.policy_mode is PolicyMode.WAITING_FOR_AGENT else None
        if cluster.policy_mode is PolicyMode.DISABLED and state.status.reason is Reason.AGENT_TOO_OLD:
            return None
        certificate = machine.status.enforcer.certificate if machine.status.enforcer else ""
        user = policy_login.user_of(machine)
        try:
            if state.public_key and not policy_login.is_current(certificate, state.public_key, user, now()):
                keys = await read_keys(self._context.client, cluster)
                certificate = policy_login.sign(keys, state.public_key, user, now())
        except KubeError:
            raise
        except HostwardError as error:
            return EnforcerStatus(reason=Reason.FAILED.value, message=describe(error))
        message = " ".join(printable(shortened(state.status.message, 500)).split())
        return EnforcerStatus(reason=state.status.reason.value, message=message, certificate=certificate)

    def _machine_and_cluster(self, host: Host) -> tuple[HostwardMachine | None, HostwardCluster | None]:
        caches = self._context.caches
        machine = caches.machine_named_by(host)
        if machine is None:
            return None, None
        return machine, caches.clusters.get(machine.cluster_name, machine.namespace)


def state_in(report: pb.SettingReport) -> wire.State | None:
    """Read a host's report. Give None if the host runs no enforcer, and has not been asked to."""
    if report.error_code == pb.SettingReport.UNKNOWN_SETTING:
        return wire.State(wire.Status(Reason.AGENT_TOO_OLD, "Its agent is too old to enforce network policies."))
    if report.error:
        return wire.State(wire.Status(Reason.FAILED, report.error))
    try:
        return decode_json(report.state, type=wire.State) if report.state else None
    except ValueError:
        return wire.State(wire.Status(Reason.FAILED, "Its agent's report cannot be read."))
