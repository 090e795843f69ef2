"""Puts into the store what a hub needs before it can work. Any number of replicas may do this at once."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec

from hostward.api import admission, crds, roles
from hostward.api.clusters import HostwardCluster
from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hosts import Host
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import Kind, ObjectMeta
from hostward.api.names import ADDRESS_CONFIG_MAP, CA_SECRET, MANAGED_BY, SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostGrantSpec, HostPool
from hostward.api.schema import OwnResource
from hostward.base.certs import KeyPair, new_authority
from hostward.base.errors import HostwardError, describe
from hostward.kube.client import Client
from hostward.kube.codec import Page, decode
from hostward.kube.errors import AlreadyExists, ApiError, Forbidden, Invalid, KubeError, NotFound

log = logging.getLogger(__name__)

RESTORING = {"format": "restoring"}
"""What the hub's ConfigMap holds while a restore is not finished. A hub of any release refuses to start on it."""

_RETRY_SECONDS = 60.0
_CRD = Kind("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions", namespaced=False)
_RBAC = "rbac.authorization.k8s.io"
_PART_OF = "app.kubernetes.io/part-of"
_RECOVERY = (
    "Put it back from a backup: `hostward restore identity FILE`, with this hub's --data-dir or --kubeconfig. "
    "With no backup, start a hub on an empty store, and enrol every host again."
)


async def install_kinds(client: Client) -> None:
    """Apply every CRD, and return once the store serves every kind."""

    async def install(model: type[OwnResource]) -> None:
        await _with_retries(lambda: client.apply(crds.definition(model), _CRD))
        await _with_retries(lambda: client.request("GET", model.KIND.path(), params={"limit": "1"}))

    await asyncio.gather(*map(install, crds.KINDS))


async def load_authority(client: Client, *, had_one: bool = False) -> KeyPair:
    """Give the hub's CA. It is made now only if nothing shows that this hub ever had one, `had_one` included."""
    secret = await stored_authority(client, had_one=had_one)
    if secret is None:
        made = new_authority("hostward")
        data = {"tls.crt": made.certificate, "tls.key": made.key}
        with contextlib.suppress(AlreadyExists):
            try:
                await client.create(Secret(metadata=_system_metadata(CA_SECRET), type="kubernetes.io/tls", data=data))
            except NotFound:  # only then, since a hub that was given its namespace may lack the right to make one
                await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
        return await load_authority(client)
    return KeyPair(secret.data["tls.crt"], secret.data["tls.key"])


async def stored_authority(client: Client, *, had_one: bool = False) -> Secret | None:
    """Give the Secret with the hub's CA, or None for a new hub. Raise if the CA is lost, or has been replaced."""
    # The Secret is read last, or another replica could make it and all the rest between two reads.
    published, has_agents = await read_address(client), await has_enrolled_agents(client)
    secret = await client.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
    if secret is None:
        if had_one and not (published or has_agents):
            raise HostwardError(
                "A hub has run on this store, but its CA and all of its hosts are gone. Restore a backup with "
                "`hostward restore FILE --data-dir FOLDER`. With no backup, give --data-dir a new folder, and enrol "
                "every host again."
            )
        if published or has_agents:
            raise HostwardError(
                f"The hub's CA, the Secret {SYSTEM_NAMESPACE}/{CA_SECRET}, is gone, and enrolled hosts trust no other. "
                f"{_RECOVERY}"
            )
        return None
    if not {"tls.crt", "tls.key"} <= secret.data.keys():
        raise HostwardError(f"The Secret {secret.key} needs the keys tls.crt and tls.key.")
    if published and published.ca.encode().split() != secret.data["tls.crt"].split():
        raise HostwardError(
            f"The Secret {secret.key} no longer holds this hub's CA, and enrolled hosts trust no other. {_RECOVERY}"
        )
    return secret


async def has_enrolled_agents(client: Client) -> bool:
    """Whether any agent has enrolled. Hosts and clusters outlast the hub's namespace, and show that it had a CA."""
    with contextlib.suppress(NotFound):  # no hub has installed the kinds yet
        first = decode(await client.request("GET", Host.KIND.path(), params={"limit": "1"}), Page)
        if any(map(_has_agent_key, first.items or ())):  # usually so, which spares each start a list of the fleet
            return True
        for kind in (Host.KIND, HostwardCluster.KIND):
            if any((await client.digest(kind, _has_agent_key)).items):
                return True
    return False


def _has_agent_key(item: msgspec.Raw) -> bool:
    """Whether a Host or a cluster has an agent's key. A southbound host has none, and does not trust the hub's CA."""
    spec = decode(item, dict[str, Any]).get("spec", {})
    return bool(spec.get("publicKey") or spec.get("agentKey"))


async def read_address(client: Client) -> PublishedAddress | None:
    found = await client.get(ConfigMap, ADDRESS_CONFIG_MAP, SYSTEM_NAMESPACE)
    if found and found.data == RESTORING:
        raise HostwardError("A restore into this store is not finished. Run the same `hostward restore` again.")
    return PublishedAddress.from_data(found.data) if found else None


async def publish_address(client: Client, address: PublishedAddress) -> None:
    """Store the hub's address where every user of the store may read it. Their CLI needs it to find the HTTPS port."""
    metadata = _system_metadata("read-hub-address")
    rule = {"apiGroups": [""], "resources": ["configmaps"], "resourceNames": [ADDRESS_CONFIG_MAP], "verbs": ["get"]}
    binding = {
        "metadata": metadata,
        "roleRef": {"apiGroup": _RBAC, "kind": "Role", "name": metadata.name},
        "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}],
    }
    await client.apply({"metadata": metadata, "rules": [rule]}, Kind(_RBAC, "v1", "Role", "roles", namespaced=True))
    await client.apply(binding, Kind(_RBAC, "v1", "RoleBinding", "rolebindings", namespaced=True))
    await client.apply({"metadata": _system_metadata(ADDRESS_CONFIG_MAP), "data": address.to_data()}, ConfigMap.KIND)


async def install_roles_and_policies(client: Client) -> None:
    """Install the RBAC roles and the admission policies in an embedded store. Elsewhere the chart brings them."""
    for role in roles.manifests():
        await client.apply(role, roles.KIND)
    await _install_policies(client)


async def install_policies_if_allowed(client: Client) -> None:
    """Install the admission policies if the hub may, as when an administrator runs it by hand on a cluster."""
    for kind in admission.POLICY, admission.BINDING:
        if not await _may(client, "*", kind):
            return
    try:
        existing = (await client.snapshot(admission.POLICY, labels=f"{MANAGED_BY}=Helm,{_PART_OF}=hostward")).items
        if not existing:
            await _install_policies(client)
    except ApiError as error:
        log.warning(
            "Cannot install the admission policies, which need Kubernetes 1.30. Without them the store accepts "
            "deletions that lose the hub's CA. %s",
            describe(error),
        )


async def _install_policies(client: Client) -> None:
    await asyncio.gather(*(client.apply(each, admission.kind_of(each)) for each in admission.manifests()))


async def _may(client: Client, verb: str, kind: Kind) -> bool:
    review = {"spec": {"resourceAttributes": {"group": kind.group, "resource": kind.plural, "verb": verb}}}
    answer = await client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return bool(decode(answer, dict[str, Any])["status"]["allowed"])


async def create_defaults(client: Client) -> None:
    """Create the default grant and pool, so that one person with one cluster need not know of either."""
    grant = HostGrant(metadata=ObjectMeta(name="default"), spec=HostGrantSpec(namespace="default"))
    pool = HostPool(metadata=ObjectMeta(name="default", namespace="default"))
    await asyncio.gather(_with_retries(lambda: client.create(grant)), _with_retries(lambda: client.create(pool)))


async def _with_retries(request: Callable[[], Awaitable[object]]) -> None:
    """Repeat a request until it works. A new store reports ready a moment before it serves new kinds."""
    deadline = asyncio.get_running_loop().time() + _RETRY_SECONDS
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


def _system_metadata(name: str) -> ObjectMeta:
    return ObjectMeta(name=name, namespace=SYSTEM_NAMESPACE)
