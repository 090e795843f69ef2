"""Which resources of a backup the hub may not simply carry on with. Pure."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from ipaddress import IPv4Network

import msgspec
from msgspec.structs import replace

from hostward.api import crds
from hostward.api.agents import AgentMove, AgentUpgrade
from hostward.api.capabilities import ClusterCapability
from hostward.api.checks import ClusterCheck
from hostward.api.clusters import HostwardCluster
from hostward.api.holds import (
    HELD,
    NOUNS,
    RESTORED,
    Cause,
    Expected,
    Hold,
    HoldReason,
    cause_of,
    hold_for,
    hold_of,
    new_hold,
    unheard,
)
from hostward.api.host_access import digest_of
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.maintenances import NodeMaintenance
from hostward.api.meta import Key, Kind, Resource
from hostward.api.names import RELEASE, SYSTEM_NAMESPACE
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.rosters import AccessRoster
from hostward.api.tasks import Action, HostTask
from hostward.api.upgrade_marks import lock_of
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser
from hostward.hub.backup.contents import Backup
from hostward.hub.features.clusters.pod_network import member_of
from hostward.hub.features.maintenance import decide as maintenances
from hostward.hub.features.upgrades import queue
from hostward.hub.gateway.settings import revision_of
from hostward.wire import pod_network
from hostward.wire.builds import build_of

Holds = dict[tuple[Kind, Key], tuple[str, Hold]]
"""For each object, the annotation and its value."""

_ON_REQUEST = Cause(HoldReason.HELD_ON_REQUEST, "Its key may have been revoked since the backup.", "If not")


def holds_for(backup: Backup, now: datetime, *, every_host: bool = False) -> Holds:
    judge = _Judge(backup, now, every_host)
    found = ((each, judge.hold(each)) for each in _resources(backup))
    return {(each.KIND, each.key): hold for each, hold in found if hold}


def _resources(backup: Backup) -> Iterator[Resource]:
    models = {model.KIND: model for model in crds.KINDS}
    return (found for item in backup.items if item.kind in models and (found := item.read(models[item.kind])))


def _pod_networks(backup: Backup) -> Iterator[tuple[Key, str]]:
    """For each machine on a default pod network, the revision of its host's setting."""
    machines: defaultdict[Key, list[HostwardMachine]] = defaultdict(list)
    for machine in backup.all(HostwardMachine):
        machines[Key(machine.namespace, machine.cluster_name)].append(machine)
    for cluster in backup.all(HostwardCluster):
        members = {each.key: member for each in machines[cluster.key] if (member := member_of(each, cluster))}
        in_order = sorted(members.values())
        for key, member in members.items():
            assert cluster.spec.kubeadm is not None
            others = tuple(each for each in in_order if each.range != member.range)
            network = pod_network.Network(str(IPv4Network(cluster.spec.kubeadm.pod_subnet)), member, others)
            yield key, revision_of(msgspec.json.encode(pod_network.Document(pod_network.VERSION, network)))


class _Judge:
    def __init__(self, backup: Backup, now: datetime, every_host: bool) -> None:
        self._now = now
        self._every_host = every_host
        self._rosters = {each.name: digest_of(each.spec.accounts) for each in backup.all(AccessRoster)}
        self._locks = {each.key: lock_of(each) for each in backup.all(HostwardCluster)}
        tasks = (each for each in backup.all(HostTask) if each.namespace == SYSTEM_NAMESPACE)
        self._busy = {each.spec.host for each in tasks if not each.ended and each.spec.action is not Action.CLEAN_UP}
        self._pod_networks = dict(_pod_networks(backup))

    def hold(self, resource: Resource) -> tuple[str, Hold] | None:
        """The first row that fits decides."""
        if isinstance(resource, Host):
            return HELD, self._of_host(resource)
        if isinstance(resource, HostUser) and resource.revoked:  # taking access away never waits
            return None
        if isinstance(resource, ClusterCheck):  # it touches only its own pods, and a held one would never remove those
            return None
        earlier = hold_of(resource)
        if HELD in resource.metadata.annotations or (earlier and earlier.reason == HoldReason.MAYBE_REVOKED):
            return None  # its hold comes with the backup, from a restore before
        if resource.deleting:
            cause = "It was being deleted when the backup was taken, and its hosts may have other work by now."
            return HELD, new_hold(resource, HoldReason.BEING_DELETED, cause, "To finish that")
        if resource.metadata.unreadable and resource.KIND.name in NOUNS and not isinstance(resource, HostUser):
            cause = f"The backup's {' and '.join(resource.metadata.unreadable)} could not be read, and was left out."
            return HELD, new_hold(resource, HoldReason.FIELD_LEFT_OUT, cause, "Once you have set that again")
        if work := self._work_of(resource):
            cause = f"Its {work} was under way when the backup was taken, and may have ended or been called off."
            return HELD, new_hold(resource, HoldReason.UNDER_WAY, cause)
        match resource:
            case HostUser():
                cause = "It may have been revoked since the backup, so hosts that lack its keys do not get them."
                return RESTORED, new_hold(resource, HoldReason.UNCONFIRMED, cause, "If it was not")
            case NetworkDefinition():
                cause = "It may have lent addresses since the backup, so it lends no more."
                return RESTORED, new_hold(resource, HoldReason.UNCONFIRMED, cause, "Once those are reserved")
            case HostwardCluster():
                return RESTORED, Hold(format=1, restored_at=self._now)
        return None

    def _work_of(self, resource: Resource) -> str:
        match resource:
            case HostwardMachine() if not resource.spec.provider_id:
                return "install" if resource.spec.adopt is None else "adoption"
            case NodeMaintenance() if not maintenances.has_ended(resource):
                return "reboot" if resource.spec.reboot else "drain"
            case ClusterUpgrade():
                lock = self._locks.get(Key(resource.namespace, resource.spec.cluster))
                return "" if queue.has_ended(resource, lock) else "roll-out"
            case ClusterCapability() if resource.spec.uninstall:
                return "" if resource.uninstalling and resource.uninstalling.committed else "uninstall"
            case AgentUpgrade():
                return "" if resource.has_ended else "roll-out"
            case AgentMove():
                return "move"
        return ""

    def _of_host(self, host: Host) -> Hold:
        earlier, access = hold_of(host), host.status.access
        accounts = self._rosters.get(access.confirmed, "unknown") if access and access.confirmed else ""
        network = self._pod_networks.get(host.spec.machine.key, "") if host.spec.machine else ""
        shown = Expected(claim=host.status.footprint_claim_id, accounts=accounts, pod_network=network)
        expected = (earlier and earlier.expected) or shown
        asked = [_ON_REQUEST] if self._every_host else []
        if earlier and earlier.reason != HoldReason.UNHEARD:
            is_new = asked and _ON_REQUEST.words not in earlier.message
            hold = hold_for(host, [Cause(HoldReason.SEVERAL, cause_of(earlier)), *asked]) if is_new else earlier
        elif host.southbound:
            words = "Its agent cannot say whether it was installed or cleaned since the backup."
            hold = hold_for(host, [Cause(HoldReason.UNCHECKABLE, words, "If it was not"), *asked])
        else:
            hold = hold_for(host, [*self._doubts(host), *asked])
        return replace(hold, expected=None if host.southbound else expected) if hold else unheard(expected)

    def _doubts(self, host: Host) -> Iterator[Cause]:
        if self._is_due_for_work(host):
            words = "It was to be cleaned or worked on when the backup was taken, which may have been called off."
            yield Cause(HoldReason.UNDER_WAY, words)
        version = host.status.facts.agent_version
        if host.idle and version and not build_of(version):  # a restore renames an idle host's claim
            words = "Its agent is so old that a clean-up would leave the homes of its team's former users."
            yield Cause(HoldReason.OLD_AGENT, f"{words} Upgrade that before its pool gives it back.")

    def _is_due_for_work(self, host: Host) -> bool:
        """Work for a machine, its clean-up too, is held with that."""
        given_back = host.spec.dirty and host.spec.pool is None
        return given_back or RELEASE in host.metadata.annotations or host.name in self._busy
