"""Stores the data that a person supplies, such as a kubeconfig or bootstrap data, in Secrets.

A label marks the Secrets that were made here. Any other Secret is used if it has the same data, and is never changed.
"""

import contextlib

from msgspec.structs import replace

from hostward.api.core import Secret
from hostward.api.meta import ObjectMeta, Resource
from hostward.api.names import ALLOW_DELETION, MANAGED_BY
from hostward.base.errors import InputError
from hostward.kube.client import Client
from hostward.kube.errors import NotFound


def new_secret(namespace: str, name: str, data: dict[str, bytes]) -> Secret:
    """Make a Secret with the label that lets the functions below change it."""
    return Secret(metadata=ObjectMeta(name=name, namespace=namespace, labels={MANAGED_BY: "hostward"}), data=data)


def owned_by(secret: Secret, owner: Resource) -> Secret:
    """Give the Secret with an owner, so that the garbage collector deletes it with that."""
    return replace(secret, metadata=replace(secret.metadata, owner_references=(owner.as_owner(),)))


async def check_secret(client: Client, wanted: Secret) -> Secret | None:
    """Give the stored Secret of that name. Raise if someone else made it, and it lacks the wanted data."""
    found = await client.get(Secret, wanted.name, wanted.namespace)
    if found and not _was_made_here(found) and not wanted.data.items() <= found.data.items():
        raise InputError(f"The Secret {found.key} holds other data, and Hostward did not make it. Delete it first.")
    return found


async def put_secret(client: Client, wanted: Secret) -> Secret:
    """Create the Secret, or update its data and owner."""
    found = await check_secret(client, wanted)
    if found is None:
        return await client.create(wanted)
    if not _was_made_here(found):
        return found
    metadata = {"ownerReferences": wanted.metadata.owner_references or None}
    return await client.patch(found, {"data": wanted.data, "metadata": metadata})


async def delete_secret(client: Client, namespace: str, name: str) -> None:
    """Delete a Secret, unless someone else made it."""
    found = await client.get(Secret, name, namespace)
    if found and _was_made_here(found):
        with contextlib.suppress(NotFound):  # the admission policies may not have seen yet that its cluster is ending
            await client.patch(found, {"metadata": {"annotations": {ALLOW_DELETION: "true"}}}, checked=False)
        await client.delete(found)


def _was_made_here(secret: Secret) -> bool:
    return secret.metadata.labels.get(MANAGED_BY) == "hostward"
