"""Carries out an administrator's `host release` or `host wipe`, which is asked for by an annotation.

It also starts the examination of a free host whose agent is too old to report findings.
"""

import logging
from typing import Any

from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import INSTALLED_FOR, UNINSTALL_WANTED, Host, HostWipe, ReleaseRequest
from hostward.api.machines import HostwardMachine
from hostward.api.names import ATTEMPT, RELEASE, attempt_of
from hostward.api.pools import HostPool
from hostward.hub.features.pools import selection
from hostward.hub.features.pools.allocator import new_claim_id
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.kube.client import Client

log = logging.getLogger(__name__)


def _spec_changes(request: str, host: Host) -> dict[str, Any]:
    """Give the changes to a Host's spec for a request, or none if the request is not valid for this host.

    They are about the install that is on the host, which need not be that of its latest claim.
    """
    is_left_over = tenancy.is_left_over(host)
    reported_claim_id = host.status.footprint_claim_id if is_left_over else ""
    claim_id = reported_claim_id or host.spec.claim_id or new_claim_id()
    changes: dict[str, Any] = {"pool": None, "machine": None}
    if request == ReleaseRequest.UNCHECKED:
        cleared = dict.fromkeys(("lastPool", "kept", "wipe", "ownerUnknown"))
        return changes | cleared | {"waivedClaimID": claim_id, "dirty": False, "findingsWaived": True}

    changes |= {"claimID": claim_id, "dirty": True, "lastPool": host.spec.pool or host.spec.last_pool}
    if is_left_over and not host.southbound:
        changes["ownerUnknown"] = True
    if request == ReleaseRequest.WIPE and not host.southbound:
        return changes | {"wipe": HostWipe.NODE_AND_VOLUMES}
    return changes if request == ReleaseRequest.CLEAN else {}


def _is_untouched(host: Host) -> bool:
    """Whether it is a southbound host that was given back before any install was offered, and so is clean."""
    given_back = host.southbound and host.spec.dirty and bool(host.spec.claim_id) and host.spec.pool is None
    return given_back and host.offered_by is None


def _waiver_has_lapsed(host: Host) -> bool:
    """Whether a released host reports no findings any more, so that later findings must count again."""
    findings = host.status.facts.findings
    return host.spec.findings_waived and findings is not None and not findings


def _awaits_examination(host: Host) -> bool:
    return host.needs_examination and selection.obstacle(host) == selection.NOT_EXAMINED


def release_aspect(host: Host) -> object:
    """An aspect that starts a pass for every change of a host on which there is something to do, and for no other."""
    is_due = _is_untouched(host) or _waiver_has_lapsed(host) or _awaits_examination(host)
    return host.metadata.resource_version if is_due or RELEASE in host.metadata.annotations else None


async def reconcile_release(context: Context, host: Host) -> None:
    """Carry out a host's release request, or else the changes that need no administrator."""
    client = context.client
    request = host.metadata.annotations.get(RELEASE)
    if request is not None:
        await _carry_out(context, host, request)
    elif _is_untouched(host):
        await client.patch(host, {"spec": {"dirty": False, "lastPool": None}})
    elif _waiver_has_lapsed(host):
        await client.patch(host, {"spec": {"findingsWaived": None}})
    elif _awaits_examination(host):  # the clean-up of a new claim has nothing to undo, and only examines
        await client.patch(host, {"spec": {"claimID": new_claim_id(), "dirty": True}})


async def _carry_out(context: Context, host: Host, request: str) -> None:
    changes = {} if await _is_in_use(context.client, host) else _spec_changes(request, host)
    # The request is removed in the same write, so that it can never apply to a later claim.
    annotations: dict[str, str | None] = {RELEASE: None}
    if changes.get("dirty") and not host.southbound and (request == ReleaseRequest.WIPE or not host.spec.dirty):
        annotations[ATTEMPT] = str(attempt_of(host) + 1)  # this claim may have had a clean-up already
    if changes and host.southbound:
        claim_id = changes.get("claimID")
        annotations[UNINSTALL_WANTED] = claim_id
        if claim_id:  # it stays quarantined afterwards
            annotations[INSTALLED_FOR] = f"{host.offered_by or ''}/{claim_id}"
    await context.client.patch(host, {"metadata": {"annotations": annotations}, "spec": changes})
    if changes:
        log.warning("Host %s was released by an administrator (%s)", host.name, request)
    else:
        message = f"{RELEASE} must be clean, wipe or unchecked, on a host that no machine or pool holds."
        context.events.warning(host, HostEvent.RELEASE_REFUSED, message)


async def _is_in_use(client: Client, host: Host) -> bool:
    """Ask the store whether the machine or the pool that the Host names exists and holds it."""
    if holder := host.spec.machine:
        return tenancy.has_claimed(await client.get(HostwardMachine, holder.name, holder.namespace), host)
    if host.spec.pool and not tenancy.is_left_over(host):
        return tenancy.belongs_to(host, await client.get(HostPool, host.spec.pool.name, host.spec.pool.namespace))
    return False
