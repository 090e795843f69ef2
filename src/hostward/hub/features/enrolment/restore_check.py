"""Compares a host with the backup, when it first connects after a restore and before it is sent anything."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any

import msgspec

from hostward.api.holds import Cause, Expected, Hold, HoldReason, is_unheard, message_of, with_causes
from hostward.api.host_access import digest_of
from hostward.api.host_facts import Findings
from hostward.api.hosts import Host
from hostward.api.rosters import AccessRosterSpec, Account, roster_of
from hostward.base.json_text import decode_json
from hostward.hub.gateway.facts import facts_of, footprint_claim_of
from hostward.hub.runtime.caches import Caches
from hostward.hub.runtime.holds import read_hold, save_hold
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import AlreadyExists
from hostward.wire import dhcp
from hostward.wire import link_pb2 as pb
from hostward.wire.access import ACCOUNTS_LIMIT
from hostward.wire.protocol import ACCESS_SETTING, API_PROXY_SETTING, DHCP_SETTING, POD_NETWORK_SETTING, revision_of

log = logging.getLogger(__name__)

_DETAILS_LOST = Cause(
    HoldReason.UNCHECKABLE,
    "Its RestoreHold is missing, so the hub cannot tell whether it was installed or cleaned since the backup.",
    "If it was not",
)
_NO_DHCP = revision_of(msgspec.json.encode(dhcp.Document(dhcp.VERSION, ())))
"""The revision of a host that once served a network."""


class _Accounts(msgspec.Struct):
    accounts: tuple[Account, ...] = ()


def accounts_in(proof: pb.Proof) -> tuple[Account, ...] | None:
    """Give the SSH accounts that the host reports, or None if its report cannot be read."""
    report = next((each for each in proof.settings if each.name == ACCESS_SETTING), None)
    if report is None or not (report.state or report.error):
        return ()
    try:
        accounts = decode_json(report.state, type=_Accounts).accounts
    except ValueError:
        return None
    return accounts if len(accounts) <= 2 * ACCOUNTS_LIMIT else None


def updated_hold(host: Host, hold: Hold, proof: pb.Proof, *, is_dhcp_host: bool) -> Hold | None:
    """Give the host's hold after the comparison, or None to end it. New causes add to those that it had."""
    if hold.expected is None:
        return with_causes(hold, [_DETAILS_LOST])
    found = list(_differences(hold.expected, proof, is_dhcp_host))
    if not found and _has_new_findings(host, proof):
        message = "It has a node or data that the backup does not know, perhaps another team's, and is left as it is."
        found = [Cause(HoldReason.INSTALLED_SINCE, message)]
    return with_causes(hold, found)


def _has_new_findings(host: Host, proof: pb.Proof) -> bool:
    """Whether the host has a node or data that the backup does not know.

    The backup lets one team have this host with whatever is on it, and another team may have had the host since.
    """
    if not (host.idle or (host.spec.pool is None and (host.kept_for or host.spec.findings_waived))):
        return False
    known, reported = host.status.facts.findings, facts_of(proof.facts).findings
    if _has_data_of_unknown_claim(host, proof):
        return True
    if known is None or reported is None:
        return False
    return bool(reported.node and not known.node) or not set(reported.volumes) <= {
        *known.volumes,
        *host.findings.volumes,
    }


def _has_data_of_unknown_claim(host: Host, proof: pb.Proof) -> bool:
    """Whether the host's volumes were written under a claim that the backup lacks.

    Paths alone do not show this, since the next team's provisioner uses the same folder.
    """
    facts = facts_of(proof.facts)
    known_claims = (host.status.facts.volumes_claim_id, host.spec.claim_id)
    return bool((facts.findings or Findings()).volumes) and facts.volumes_claim_id not in known_claims


def ownership_changes(host: Host, proof: pb.Proof) -> dict[str, Any]:
    """Give the changes to a spec that keep the backup's team from getting what another may have left since."""
    if not (_has_new_findings(host, proof) or _has_data_of_unknown_claim(host, proof)):
        return {}
    changes: dict[str, Any] = {"findingsWaived": None}
    if host.spec.kept:
        changes["kept"] = {"team": None, "findings": None}
    if host.spec.dirty or host.spec.pool:
        changes["ownerUnknown"] = True
    return changes


def _differences(expected: Expected, proof: pb.Proof, is_dhcp_host: bool) -> Iterator[Cause]:
    claim, accounts = footprint_claim_of(proof.facts), accounts_in(proof)
    if claim and claim != expected.claim:
        message = "It was installed after the backup, perhaps for another team, and is left as it is."
        yield Cause(HoldReason.INSTALLED_SINCE, message)
    elif claim != expected.claim:
        yield Cause(HoldReason.CLEANED_SINCE, "The install that the backup has on it was removed since.")
    revisions = {each.name: each.revision for each in proof.settings}
    if expected.pod_network and revisions.get(POD_NETWORK_SETTING, "") not in ("", expected.pod_network):
        message = "Its pod network has other nodes than the backup has, and is left as it is."
        yield Cause(HoldReason.NODES_CHANGED, message, "To cut off those that the hub lacks")
    elif expected.api_proxy and revisions.get(API_PROXY_SETTING, "") not in ("", expected.api_proxy):
        message = "Its API proxy knows other control planes than the backup has, and is left as it is."
        yield Cause(HoldReason.NODES_CHANGED, message, "To give it only those that the hub knows")
    if not is_dhcp_host and revisions.get(DHCP_SETTING, "") not in ("", _NO_DHCP):
        message = "It serves DHCP for a network that the backup lacks."
        yield Cause(HoldReason.LENT_SINCE, message, "Define that again or, to stop it")
    if accounts is None or digest_of(accounts) != expected.accounts:
        yield Cause(
            HoldReason.USERS_CHANGED, "Its SSH accounts are not as the backup has them, and are left as they are."
        )


async def compare_with_backup(client: Client, caches: Caches, known: Host, proof: pb.Proof) -> Host:
    """Compare what a host reports with what its hold expects, store the result, and give the Host."""

    async def attempt() -> Host:
        host = await client.get(Host, known.name)
        if host is None or host.metadata.uid != known.metadata.uid:
            return known
        hold = await read_hold(client, host) if is_unheard(host) else None
        if hold is None:
            return host
        accounts = accounts_in(proof)
        if accounts is not None and (hold.expected is None or digest_of(accounts) != hold.expected.accounts):
            host = await _show_accounts(client, host, accounts)  # first, since users go by it once the host is heard
        found = updated_hold(host, hold, proof, is_dhcp_host=bool(caches.served_by(host.name)))
        if found and found.reason != hold.reason:
            log.warning("Host %s is ahead of the backup: %s", host.name, message_of(host, found))
        return await save_hold(client, host, found, ownership_changes(host, proof))

    host = await retry_on_conflict(attempt)
    await caches.hosts.catch_up(host.metadata.resource_version)
    return host


async def _show_accounts(client: Client, host: Host, accounts: tuple[Account, ...]) -> Host:
    """Store the accounts that a held host has, for `user audit`. The hub ignores a held host's later reports."""
    roster = roster_of(AccessRosterSpec(accounts=accounts))
    if accounts:
        with contextlib.suppress(AlreadyExists):
            await client.create(roster)
    access = {"confirmed": roster.name if accounts else None, "offered": None}
    return await client.patch(host, {"status": {"access": access}}, status=True)
