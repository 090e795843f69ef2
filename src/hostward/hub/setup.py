"""What a hub puts in its store before it can work. Any number of replicas may do this at once."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from hostward.api import crds, protection, roles
from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import Kind, ObjectMeta
from hostward.api.names import ADDRESS_CONFIG_MAP, CA_SECRET, SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostGrantSpec, HostPool
from hostward.api.schema import OwnResource
from hostward.base.certs import KeyPair, new_authority
from hostward.base.errors import HostwardError, describe
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists, Forbidden, Invalid, KubeError, NotFound

RESTORING = {"format": "restoring"}
"""What the hub's ConfigMap holds while a restore is not finished. A hub of any release refuses to start on it."""

_PATIENCE = 60.0
_CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
_RBAC = "rbac.authorization.k8s.io"


async def install_kinds(client: Client) -> None:
    """Return once the store serves every kind."""

    async def install(model: type[OwnResource]) -> None:
        await _patiently(lambda: client.apply(crds.definition(model), _CRD))
        await _patiently(lambda: client.request("GET", model.KIND.path(), params={"limit": "1"}))

    await asyncio.gather(*map(install, crds.KINDS))


async def load_authority(client: Client) -> KeyPair:
    """The hub's CA, made now if the store has none."""
    published = await read_address(client)  # first, or another replica could make both between the two reads
    secret = await client.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
    if secret is None:
        if published:
            raise HostwardError(
                f"The hub's CA, the Secret {SYSTEM_NAMESPACE}/{CA_SECRET}, is gone, and enrolled hosts trust no other. "
                f"Restore it; or delete the ConfigMap {ADDRESS_CONFIG_MAP} beside it, and enrol every host again."
            )
        made = new_authority("hostward")
        data = {"tls.crt": made.certificate, "tls.key": made.key}
        with contextlib.suppress(AlreadyExists):
            try:
                await client.create(Secret(metadata=_own(CA_SECRET), type="kubernetes.io/tls", data=data))
            except NotFound:  # only then, since a hub that was given its namespace may lack the right to make one
                await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
        return await load_authority(client)
    if not {"tls.crt", "tls.key"} <= secret.data.keys():
        raise HostwardError(f"The Secret {secret.key} needs the keys tls.crt and tls.key.")
    return KeyPair(secret.data["tls.crt"], secret.data["tls.key"])


async def read_address(client: Client) -> PublishedAddress | None:
    found = await client.get(ConfigMap, ADDRESS_CONFIG_MAP, SYSTEM_NAMESPACE)
    if found and found.data == RESTORING:
        raise HostwardError("A restore into this store is not finished. Run the same `hostward restore` again.")
    return PublishedAddress.from_data(found.data) if found else None


async def publish_address(client: Client, address: PublishedAddress) -> None:
    """Every user of the store may read it: their CLI needs it to find the HTTPS port."""
    metadata = _own("read-hub-address")
    rule = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [ADDRESS_CONFIG_MAP], "verbs": ["get"]}
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": metadata.name},
        "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}],
    }
    await client.apply({"metadata": metadata, "rules": [rule]}, Kind(_RBAC, "v1", "Role", "roles", namespaced=True))
    await client.apply(binding, Kind(_RBAC, "v1", "RoleBinding", "rolebindings", namespaced=True))
    await client.apply({"metadata": _own(ADDRESS_CONFIG_MAP), "data": address.to_data()}, ConfigMap.KIND)


async def install_roles_and_policies(client: Client) -> None:
    """For an embedded store. In a cluster of yours, a hub has no right to make them."""
    for role in roles.manifests():
        await client.apply(role, roles.KIND)
    for each in protection.manifests():
        await client.apply(each, protection.POLICY if each["kind"] == protection.POLICY.name else protection.BINDING)


async def create_defaults(client: Client) -> None:
    """So that one person with one cluster need not know of grants and pools."""
    grant = HostGrant(metadata=ObjectMeta(name="default"), spec=HostGrantSpec(namespace="default"))
    pool = HostPool(metadata=ObjectMeta(name="default", namespace="default"))
    await asyncio.gather(_patiently(lambda: client.create(grant)), _patiently(lambda: client.create(pool)))


async def _patiently(request: Callable[[], Awaitable[object]]) -> None:
    """A store that has just started says it is ready a moment before it serves new kinds and has its namespaces."""
    deadline = asyncio.get_running_loop().time() + _PATIENCE
    while True:
        try:
            await request()
        except AlreadyExists:
            pass
        except KubeError as error:
            if isinstance(error, Forbidden | Invalid) or asyncio.get_running_loop().time() > deadline:
                raise HostwardError(f"Cannot set the store up: {describe(error)}") from error
            await asyncio.sleep(0.05)
            continue
        return


def _own(name: str) -> ObjectMeta:
    return ObjectMeta(name=name, namespace=SYSTEM_NAMESPACE)
