"""A team's verbs: attaching its pools to a network, and detaching them."""

from collections.abc import Sequence

from msgspec.structs import replace

from hostward.api.meta import Key, ObjectMeta
from hostward.api.network_reasons import NetworkReason
from hostward.api.networks import AttachedPool, Network, NetworkSpec
from hostward.api.pools import HostPool
from hostward.base.errors import InputError
from hostward.hub.features.networks.actions import writes
from hostward.kube.client import Client, retry_on_conflict

TRANSIENT_REASONS = (NetworkReason.WORKING, NetworkReason.CONTENDED, NetworkReason.WAITING_FOR_DHCP_HOST)
"""While a Network has one of these reasons, it is worth waiting for."""


async def attach(
    client: Client,
    network: Key,
    pools: Sequence[str],
    *,
    binding: str | None = None,
    broker: str | None = None,
    definition: str | None = None,
    dhcp_server: str | None = None,
) -> writes.Saved[Network]:
    """Add pools to a Network, which is created if need be.

    An option that is None stays as it is. An empty `dhcp_server` ends the relay.
    """
    for pool in pools:
        if await client.get(HostPool, pool, network.namespace) is None:
            raise InputError(f"There is no pool {pool} in the namespace {network.namespace}. See: hostward pool list")

    async def attempt() -> writes.Saved[Network]:
        existing = await client.get(Network, network.name, network.namespace)
        if not pools and (existing is None or dhcp_server is None):
            raise InputError("Say which pool to attach: --pool NAME")
        if existing and existing.deleting:
            raise InputError(f"The network {network.name} is still being deleted. See: hostward network list")
        spec = existing.spec if existing else NetworkSpec(definition=definition or network.name, broker=broker)
        if definition not in (None, spec.definition) or broker not in (None, spec.broker):
            raise InputError(f"The definition and broker of {network.name} cannot be changed. Give another name.")
        attached = {each.pool_name: each for each in spec.pools}
        for pool in pools:
            if binding or pool not in attached:
                attached[pool] = AttachedPool(pool_name=pool, binding_name=binding or None)
        spec = replace(spec, pools=tuple(attached.values()))
        if dhcp_server is not None:
            spec = replace(spec, dhcp_server_ip=dhcp_server or None)
        desired = Network(metadata=ObjectMeta(name=network.name, namespace=network.namespace), spec=spec)
        return await writes.save_spec(client, desired, existing)

    return await retry_on_conflict(attempt)


async def detach(client: Client, network: Key, pool: str) -> None:
    """Take a pool out of a Network."""

    async def attempt() -> None:
        if existing := await client.get(Network, network.name, network.namespace):
            others = [each for each in existing.spec.pools if each.pool_name != pool]
            await client.patch(existing, {"spec": {"pools": others}})

    await retry_on_conflict(attempt)


async def delete(client: Client, network: Network, *, force: bool) -> None:
    """Delete a Network. With `force`, it goes even if the broker cannot be told."""
    await writes.delete(client, network, force=force)
