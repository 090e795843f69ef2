"""Finds the Nodes that have outlived their machines.

A kubelet that was off when its machine was deleted registers again at boot, before the clean-up stops it.
"""

from collections.abc import Callable

from hostward.api.core import Node
from hostward.api.hosts import Host
from hostward.api.names import is_paused
from hostward.api.provider_ids import host_named_in, provider_id
from hostward.hub.runtime import tenancy


def is_abandoned(node: Node, find_host: Callable[[str], Host | None]) -> bool:
    """Tell whether Hostward installed the Node for a machine that has since given its host back."""
    host = find_host(host_named_in(node.spec.provider_id))
    if host is None or host.spec.machine or is_paused(host):
        return False
    if node.spec.provider_id != provider_id(host.name, host.spec.claim_id):
        return False
    if host.spec.dirty:
        return True
    was_released_uncleaned = host.spec.waived_claim_id == host.spec.claim_id
    return not (was_released_uncleaned or tenancy.is_left_over(host))
