"""Carries out an administrator's `host release` or `host wipe`, which is asked for by an annotation.

It also starts the examination of a free host whose agent is too old to report findings.
"""

import logging
from typing import Any

from hostward.api.hosts import INSTALLED_FOR, UNINSTALL_WANTED, Host, HostWipe
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.names import ATTEMPT, RELEASE, attempt_of, is_paused
from hostward.api.pools import HostPool
from hostward.hub.features.pools import selection
from hostward.hub.features.pools.allocator import new_claim_id
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.caches import Context
from hostward.kube.controller import Controller

log = logging.getLogger(__name__)


def _changes(how: str, host: Host) -> dict[str, Any]:
    """Both are about the install that is on the host, which need not be that of its latest claim."""
    reported = host.status.footprint_claim_id if tenancy.is_left_over(host) else ""
    claim_id = reported or host.spec.claim_id or new_claim_id()
    clean = {"claimID": claim_id, "dirty": True, "lastPool": host.spec.pool or host.spec.last_pool}
    if tenancy.is_left_over(host) and not host.southbound:
        clean["ownerUnknown"] = True
    unchecked = {"waivedClaimID": claim_id, "dirty": False} | dict.fromkeys(
        ("lastPool", "kept", "wipe", "ownerUnknown")
    )
    outcomes: dict[str, dict[str, Any]] = {"clean": clean, "unchecked": unchecked | {"findingsWaived": True}}
    if not host.southbound:
        outcomes["wipe"] = clean | {"wipe": HostWipe.NODE_AND_VOLUMES}
    return {"pool": None, "machine": None, **outcomes[how]} if how in outcomes else {}


def _is_untouched(host: Host) -> bool:
    """A southbound host whose machine went before its agent was offered an install. It needs no one's word."""
    given_back = host.southbound and host.spec.dirty and bool(host.spec.claim_id) and host.spec.pool is None
    return given_back and host.offered_by is None


def _waiver_has_lapsed(host: Host) -> bool:
    """The host shows nothing any more, so whatever it shows next is not what was released."""
    findings = host.status.facts.findings
    return host.spec.findings_waived and findings is not None and not findings


def _awaits_examination(host: Host) -> bool:
    return host.needs_examination and selection.obstacle(host) == selection.NOT_EXAMINED


def _needs_pass(host: Host) -> bool:
    is_due = _is_untouched(host) or _waiver_has_lapsed(host) or _awaits_examination(host)
    return is_due or RELEASE in host.metadata.annotations


def release_controller(context: Context) -> Controller:
    client, hosts = context.client, context.caches.hosts

    async def reconcile(key: Key) -> None:
        host = hosts.get(key.name)
        if host is None or is_paused(host):
            return
        if (how := host.metadata.annotations.get(RELEASE)) is None:
            if _is_untouched(host):
                await client.patch(host, {"spec": {"dirty": False, "lastPool": None}})
            elif _waiver_has_lapsed(host):
                await client.patch(host, {"spec": {"findingsWaived": None}})
            elif _awaits_examination(host):  # the clean-up of a new claim has nothing to undo, and only examines
                await client.patch(host, {"spec": {"claimID": new_claim_id(), "dirty": True}})
            return
        holder = host.spec.machine
        machine = await client.get(HostwardMachine, holder.name, holder.namespace) if holder else None
        held_by = host.spec.pool if host.idle and not tenancy.is_left_over(host) else None
        pool = await client.get(HostPool, held_by.name, held_by.namespace) if held_by else None
        changes = {} if tenancy.has_claimed(machine, host) or tenancy.belongs_to(host, pool) else _changes(how, host)
        # The request goes in the same write, so that it can never apply to a later claim.
        notes: dict[str, str | None] = {RELEASE: None}
        if changes.get("dirty") and not host.southbound and (how == "wipe" or not host.spec.dirty):
            notes[ATTEMPT] = str(attempt_of(host) + 1)  # this claim may have had a clean-up already
        if changes and host.southbound:
            notes[UNINSTALL_WANTED] = claim_id = changes.get("claimID")
            if claim_id:  # it stays quarantined afterwards
                notes[INSTALLED_FOR] = f"{host.offered_by or ''}/{claim_id}"
        await client.patch(host, {"metadata": {"annotations": notes}, "spec": changes})
        if changes:
            log.warning("Host %s was released by an administrator (%s)", host.name, how)
        else:
            message = f"{RELEASE} must be clean, wipe or unchecked, on a host that no machine or pool holds."
            context.events.warning(host, "ReleaseRefused", message)

    controller = Controller("releases", reconcile, workers=1)
    controller.watch(hosts, lambda host: [host.key] if _needs_pass(host) else [])
    return controller
