"""Lists and ends the holds of a restore."""

import contextlib
from collections.abc import Sequence

from hostward.api import crds
from hostward.api.holds import HELD, RESTORED, UNHEARD, HoldReason, has_json_hold, hold_of, is_unheard
from hostward.api.schema import OwnResource
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden, KubeError

HOLDABLE_KINDS = {kind.noun(): kind for kind in crds.KINDS if "status" in kind.__struct_fields__}


def holdable_kind(noun: str) -> type[OwnResource]:
    """Give the kind that `restore held` shows by this noun."""
    if noun not in HOLDABLE_KINDS:
        raise InputError(f"{quoted(noun)} is no kind that can be held. See: hostward restore held")
    return HOLDABLE_KINDS[noun]


def hold_reason(resource: OwnResource) -> str:
    """Give the reason for which a resource is held, or "" if it is not."""
    hold = hold_of(resource)
    return hold.reason if hold else ""


async def list_held(client: Client, kinds: Sequence[type[OwnResource]], own_team: str) -> list[OwnResource]:
    """List the held resources of every team or, for a person who may not see those, of `own_team`.

    A cluster-wide kind that the person may not list is skipped, unless it is the only kind that was asked for.
    """
    held = []
    for kind in kinds:
        try:
            items = (await client.snapshot(kind.KIND)).items
        except Forbidden as error:
            if error.code != 403 or (len(kinds) == 1 and not kind.KIND.namespaced):
                raise
            items = (await client.snapshot(kind.KIND, own_team)).items if kind.KIND.namespaced else []
        for item in items:
            with contextlib.suppress(KubeError):  # the hub cannot read the object either
                resource = decode_object(item, kind)
                if hold_reason(resource):
                    held.append(resource)
    return held


async def held_dependents(client: Client, owners: Sequence[OwnResource], own_team: str) -> list[OwnResource]:
    """List the held resources that these own and that are resumed with them, such as an upgrade's drains."""
    uids = {each.metadata.uid for each in owners if each.namespace}
    if not uids:
        return []
    kinds = [kind for kind in HOLDABLE_KINDS.values() if kind.RESUMES_WITH_OWNER]
    candidates = await list_held(client, kinds, own_team)
    found: list[OwnResource] = []
    while uids:
        owned = [each for each in candidates if any(owner.uid in uids for owner in each.metadata.owner_references)]
        uids = {each.metadata.uid for each in owned}
        candidates = [each for each in candidates if each.metadata.uid not in uids]
        found += owned
    return found


async def end_hold(client: Client, known: OwnResource) -> None:
    """End the hold that `known` shows, by removing its marker. The hub then deletes the hold's RestoreHold.

    A host that has not connected since the restore stays held until it has been compared with the backup. If the
    reason of the hold has changed since `known` was read, this raises InputError.
    """

    async def attempt() -> None:
        found = await client.get(type(known), known.name, known.namespace)
        hold = hold_of(found) if found else None
        if found is None or hold is None:
            return
        if hold.reason != hold_reason(known):
            raise InputError(f"{found.key} is held for another reason now. {hold.message}")
        if is_unheard(found) and has_json_hold(found):  # only the hub can keep what the host must be compared with
            raise InputError(
                f"The hold on {found.key} was made by Hostward 0.1.0, and the hub has yet to convert it. "
                "Start a hub of this release, take any pause off the host, and try again."
            )
        marker = HoldReason.UNHEARD if is_unheard(found) else None
        await client.patch(found, {"metadata": {"annotations": {HELD: marker, RESTORED: None, UNHEARD: None}}})

    await retry_on_conflict(attempt)
