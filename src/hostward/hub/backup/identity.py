"""Restores only the hub's CA, address and Secrets, into a store that has lost its namespace and kept the rest."""

import contextlib
from typing import Any

from hostward.api.core import ConfigMap, Namespace, Secret
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import ALLOW_DELETION, SYSTEM_NAMESPACE
from hostward.base.errors import InputError
from hostward.hub.backup.contents import ADDRESS, AUTHORITY, OWN_KINDS, Backup, secret_names_in
from hostward.hub.runtime import store_setup
from hostward.kube.client import Client
from hostward.kube.codec import decode
from hostward.kube.errors import AlreadyExists, NotFound


async def restore_identity(client: Client, backup: Backup, *, dry_run: bool) -> list[str]:
    """Create the objects that the store lacks, and give their names. Nothing is written over."""
    await _check(client, backup)
    secrets = _lasting_secrets(backup)
    missing = [each for each in secrets if not await client.get(Secret, each.name, SYSTEM_NAMESPACE)]
    lacks_address = await store_setup.read_address(client) is None
    if not dry_run:
        with contextlib.suppress(AlreadyExists):
            await client.create(Namespace(metadata=ObjectMeta(name=SYSTEM_NAMESPACE)))
        # The CA goes last, since no hub starts without it. So a run that is cut off is noticed, and is run again.
        if lacks_address:
            await store_setup.publish_address(client, backup.address)
        for secret in sorted(missing, key=lambda each: each.key == AUTHORITY):
            await client.create(_as_new(secret))
    names = [f"Secret {each.key}" for each in missing]
    return [*names, f"{ConfigMap.KIND.name} {ADDRESS}"] if lacks_address else names


async def _check(client: Client, backup: Backup) -> None:
    """Raise unless the store belongs to the hub that the backup was taken from."""
    namespace = await client.get(Namespace, SYSTEM_NAMESPACE)
    if namespace and namespace.deleting:
        raise InputError(f"The namespace {SYSTEM_NAMESPACE} is being deleted. Run this again once it has gone.")
    certificate = backup.authority.data["tls.crt"].split()
    published = await store_setup.read_address(client)
    if published and published.ca.encode().split() != certificate:
        raise InputError("The backup is of another hub: the store's ConfigMap `hub` names another CA.")
    stored = await client.get(Secret, AUTHORITY.name, AUTHORITY.namespace)
    if stored and stored.data.get("tls.crt", b"").split() != certificate:
        raise InputError(
            f"The Secret {AUTHORITY} holds another CA than the backup's. To replace it, give it the annotation "
            f"{ALLOW_DELETION}, delete it, and run this again."
        )
    if published or stored:
        return
    known, backed_up = await _host_keys(client), {host.spec.public_key for host in backup.all(Host)} - {""}
    if backed_up and not known:
        raise InputError("The store has lost its hosts too. Restore all into an empty store: hostward restore FILE")
    if backed_up and known.isdisjoint(backed_up):
        raise InputError("The backup is of another hub: it has none of the store's hosts.")


async def _host_keys(client: Client) -> set[str | None]:
    with contextlib.suppress(NotFound):
        hosts = await client.digest(Host.KIND, lambda item: decode(item, dict[str, Any])["spec"].get("publicKey"))
        return set(hosts.items)
    return set()


def _lasting_secrets(backup: Backup) -> list[Secret]:
    """Give the CA and the Secrets that cluster-wide resources name. Others, such as sessions, may have ended since."""
    cluster_wide = (item for item in backup.items if item.kind in OWN_KINDS and not item.kind.namespaced)
    names = {AUTHORITY.name, *(name for item in cluster_wide for name in secret_names_in(item.body.get("spec")))}
    return [each for each in backup.all(Secret) if each.namespace == SYSTEM_NAMESPACE and each.name in names]


def _as_new(secret: Secret) -> Secret:
    old = secret.metadata
    metadata = ObjectMeta(name=old.name, namespace=old.namespace, labels=old.labels, annotations=old.annotations)
    return Secret(metadata=metadata, type=secret.type, data=secret.data)
