"""How a cluster's API servers are restored."""

import msgspec

from hostward.api.api_servers import ApiServerSet, servers_of
from hostward.api.clusters import HostwardCluster
from hostward.api.holds import Expected
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.policy import RestorePolicy
from hostward.hub.policies import KindPolicy
from hostward.hub.runtime.api_proxy import proxy_document
from hostward.wire.protocol import revision_of


def _expected_settings(backup: Backup) -> dict[str, Expected]:
    """Give the revision of each node's `api-proxy` setting. An older list of servers could cut a node off."""
    clusters = {each.key: each for each in backup.all(HostwardCluster)}
    server_sets = {each.key: each for each in backup.all(ApiServerSet)}
    revisions: dict[Key, str] = {}
    for machine in backup.all(HostwardMachine):
        cluster = clusters.get(Key(machine.namespace, machine.cluster_name))
        document = cluster and proxy_document(cluster, servers_of(cluster, server_sets.get(cluster.key)), machine)
        if document and machine.spec.provider_id and not machine.deleting:
            revisions[machine.key] = revision_of(msgspec.json.encode(document))
    claimed = ((host.name, host.spec.machine.key) for host in backup.all(Host) if host.spec.machine)
    return {name: Expected(api_proxy=revisions[machine]) for name, machine in claimed if machine in revisions}


POLICIES = (KindPolicy(ApiServerSet, RestorePolicy(hold_if_unreadable=False, expected_on_hosts=_expected_settings)),)
