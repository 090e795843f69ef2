"""Takes a backup: reads everything that it needs from a store, as the store was at one moment."""

import contextlib
from collections.abc import Iterable, Iterator

from hostward import __version__
from hostward.api import roles
from hostward.api.clusters import HostwardCluster
from hostward.api.core import ConfigMap, Namespace, Secret, ServiceAccount
from hostward.api.meta import Key, Kind
from hostward.api.names import MANAGED_BY, SYSTEM_NAMESPACE
from hostward.api.schema import GROUP, VERSION
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.base.json_text import decode_json
from hostward.base.supervise import for_each_concurrently
from hostward.hub.backup import file
from hostward.hub.backup.contents import (
    ADDRESS,
    AUTHORITY,
    CLUSTER_ROLE_BINDING,
    OWN_KINDS,
    ROLE_BINDING,
    Backup,
    Item,
    secret_names_in,
)
from hostward.hub.backup.policy import RestorePolicies
from hostward.hub.runtime import store_setup
from hostward.kube.client import PAGE_SIZE, Client
from hostward.kube.codec import Page, body_of, decode
from hostward.kube.errors import Gone, NotFound

_MAX_ATTEMPTS = 3
_ROLES = {role["metadata"]["name"] for role in roles.manifests()}


async def take_backup(client: Client, policies: RestorePolicies) -> Backup:
    """Take a backup of the hub in this store. The hub may be running."""
    if await store_setup.read_address(client) is None:
        raise HostwardError(f"No hub has run on the store at {client.access.server}. Name its store with --kubeconfig.")
    await _refuse_unknown_kinds(client)
    for _ in range(_MAX_ATTEMPTS):
        with contextlib.suppress(Gone):  # etcd has compacted that moment away
            taken_at = now()
            backup = Backup(taken_at, __version__, tuple(await _gather(await _Snapshot.of(client), policies)))
            file.check(backup)
            return backup
    raise HostwardError("The store forgets its past faster than it can be read. Try again when it is less busy.")


class _Snapshot:
    """Lists any kind as it was at one resource version.

    The kinds of one API server share one etcd, so a version of any kind names a moment for all of them.
    """

    def __init__(self, client: Client, version: str) -> None:
        self._client = client
        self._version = version

    @staticmethod
    async def of(client: Client) -> "_Snapshot":
        page = decode(await client.request("GET", Namespace.KIND.path(), params={"limit": "1"}), Page)
        return _Snapshot(client, page.metadata.resource_version)

    async def items(self, kind: Kind, namespace: str = "") -> list[Item]:
        items: list[Item] = []
        position = {"resourceVersion": self._version, "resourceVersionMatch": "Exact"}
        while True:
            answer = await self._client.request(
                "GET", kind.path(namespace), params={"limit": str(PAGE_SIZE), **position}
            )
            page = self._client.page_of(answer)
            for body in map(body_of, page.items or ()):
                body["metadata"].pop("managedFields", None)
                items.append(Item.of(kind, body))
            if not page.metadata.next_page:
                return items
            position = {"continue": page.metadata.next_page}


async def _refuse_unknown_kinds(client: Client) -> None:
    served = decode_json(await client.request("GET", f"/apis/{GROUP}/{VERSION}"))["resources"]
    if unknown := {each["kind"] for each in served if "/" not in each["name"]} - {kind.name for kind in OWN_KINDS}:
        raise HostwardError(f"The hub is newer than this command, and has the kind {min(unknown)}. Upgrade Hostward.")


async def _gather(snapshot: _Snapshot, policies: RestorePolicies) -> list[Item]:
    """List Hostward's objects, and the namespaces, Secrets, ConfigMaps and role bindings that they need."""
    own: list[Item] = []
    for kind in OWN_KINDS:
        with contextlib.suppress(NotFound):  # a hub of an earlier release lacks the newer kinds
            own += await snapshot.items(kind)
    bindings = [*await snapshot.items(ROLE_BINDING), *await snapshot.items(CLUSTER_ROLE_BINDING)]
    bindings = [each for each in bindings if _binds_hostward_role(each)]
    teams = {SYSTEM_NAMESPACE, *(item.meta.namespace for item in (*own, *bindings))} - {""}
    for item in own:
        namespaces_of = policies[item.kind].namespaces
        if namespaces_of and item.resource:
            teams.update(namespaces_of(item.resource))
    namespaces = [each for each in await snapshot.items(Namespace.KIND) if each.meta.name in teams]

    owners = {item.meta.uid for item in own}
    named = {Secret.KIND: {AUTHORITY, *_secrets_of(own)}, ConfigMap.KIND: {ADDRESS}}
    named[ServiceAccount.KIND] = set(_accounts_of(bindings))
    needed: list[Item] = []

    async def collect_from(team: Item) -> None:
        for kind, keys in named.items():
            found = await snapshot.items(kind, team.meta.name)
            needed.extend(each for each in found if each.key in keys or _belongs_to_hostward(each, owners))

    await for_each_concurrently(collect_from, namespaces, most=8)
    return [*namespaces, *sorted(needed, key=repr), *bindings, *own]


def _binds_hostward_role(binding: Item) -> bool:
    role = binding.body["roleRef"]
    return role["kind"] == roles.KIND.name and role["name"] in _ROLES


def _belongs_to_hostward(item: Item, owners: set[str]) -> bool:
    made_here = item.meta.labels.get(MANAGED_BY) in ("hostward", "hostward-hub")
    return made_here or any(owner.uid in owners for owner in item.meta.owner_references)


def _accounts_of(bindings: Iterable[Item]) -> Iterator[Key]:
    for binding in bindings:
        for subject in binding.body.get("subjects") or ():
            if subject["kind"] == ServiceAccount.KIND.name:
                yield Key(subject.get("namespace") or binding.meta.namespace, subject["name"])


def _secrets_of(own: Iterable[Item]) -> Iterator[Key]:
    """Name the Secrets that these objects refer to. A cluster-wide object's Secrets are in the hub's namespace."""
    for item in own:
        names = list(secret_names_in(item.body.get("spec")))
        if cluster := item.read(HostwardCluster):
            names += [cluster.secret_name, cluster.authority_name]
        yield from (Key(item.meta.namespace or SYSTEM_NAMESPACE, name) for name in names)
