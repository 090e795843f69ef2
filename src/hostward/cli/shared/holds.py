"""Ending a restore's hold on one resource."""

from hostward.api.holds import HELD, RESTORED, hold_of, unheard
from hostward.api.meta import Resource
from hostward.base.errors import InputError
from hostward.cli.store import Store
from hostward.kube.client import retry_on_conflict


async def end_hold(store: Store, known: Resource) -> None:
    """A host that has not been heard is still compared with the backup, and one found ahead meanwhile stays held."""

    async def attempt() -> None:
        found = await store.client.get(type(known), known.name, known.namespace)
        if not (found and (hold := hold_of(found))):
            return
        if hold.reason != held_for(known):
            raise InputError(f"{found.key} is held for another reason now. {hold.message}")
        notes = {HELD: unheard(hold.expected).encode() if hold.expected else None, RESTORED: None}
        await store.client.patch(found, {"metadata": {"annotations": notes}})

    await retry_on_conflict(attempt)


def held_for(resource: Resource) -> str:
    hold = hold_of(resource)
    return hold.reason if hold else ""
