"""Works out who is calling the southbound port, and for which host the caller may speak."""

import contextlib
from typing import NamedTuple

from grpc import StatusCode

from hostward.api.hosts import INSTALLED_FOR, Host, canonical_guid
from hostward.hub.features.southbound.oidc import Verifier
from hostward.hub.features.southbound.refusal import Refusal
from hostward.hub.runtime.caches import Context
from hostward.kube.cache import Index
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import KubeError
from hostward.wire.token import secret_hash

_UNKNOWN = "The hub does not know this token. It may have been replaced, or its host revoked."


def _token_hashes(host: Host) -> list[str]:
    hashes = (host.spec.southbound_token_hash, host.spec.southbound_old_token_hash)
    return [digest for digest in hashes if digest and host.southbound]


_HOSTS_BY_GUID = Index(Host, lambda host: filter(None, [canonical_guid(host.spec.southbound_guid)]))
_HOSTS_BY_TOKEN_HASH = Index(Host, _token_hashes)


class Caller(NamedTuple):
    """Who a token belongs to."""

    team: str
    """A project's namespace; or, with a Hostward token, the team that holds its host, if one does."""
    host: Host | None = None
    """With a Hostward token, the one host that it is good for."""


async def note_offer(client: Client, host: Host, team: str) -> Host:
    """Mark a host as offered the team's install.

    A host without this mark is freed with no clean-up when its machine goes, so the mark is written before any offer.
    """
    if host.offered_by == team:
        return host
    return await client.patch(host, {"metadata": {"annotations": {INSTALLED_FOR: f"{team}/{host.spec.claim_id}"}}})


def may_speak_for(team: str, host: Host) -> bool:
    """Whether the team holds the host, or gave it back with its own install still on it."""
    if host.spec.pool:
        return host.spec.pool.namespace == team
    return host.spec.dirty and host.offered_by == team


class Authenticator:
    """Checks Hostward's own tokens and OIDC tokens."""

    def __init__(self, context: Context, verifier: Verifier | None) -> None:
        self._client = context.client
        self._hosts = hosts = context.caches.hosts
        self._verifier = verifier
        hosts.register_index(_HOSTS_BY_GUID)
        hosts.register_index(_HOSTS_BY_TOKEN_HASH)

    def recognise(self, token: str) -> Caller | None:
        """Give the caller, if that takes no more than a look-up."""
        digest = secret_hash(token)
        if self._verifier and (project := self._verifier.remembered(digest)):
            return Caller(project)
        host = self._host_with(digest)
        return _caller_for(host) if host and not _replaces_another(host, digest) else None

    async def check(self, token: str) -> Caller:
        """Give the caller of a token that `recognise` did not know. Raises Refusal."""
        digest = secret_hash(token)
        if host := self._host_with(digest):
            if _replaces_another(host, digest):
                with contextlib.suppress(KubeError):  # then the next call does it
                    await retry_on_conflict(lambda: self._end_old_token(host.name, digest))
            return _caller_for(host)
        if self._verifier and token.count(".") == 2:
            return Caller(await self._verifier.verify(token, digest))
        needed = "Send a token in the metadata `authorization`, as `Bearer TOKEN`."
        raise Refusal(StatusCode.UNAUTHENTICATED, _UNKNOWN if token else needed)

    def host_of(self, caller: Caller, guid_as_sent: str) -> Host | None:
        """Give the host with this GUID that the caller may speak for. Another team's host looks like no host at all."""
        guid = canonical_guid(guid_as_sent.strip())
        if not guid:
            raise Refusal(StatusCode.INVALID_ARGUMENT, "node_guid must be a GUID: hex digits in groups of 8-4-4-4-12.")
        if caller.host:
            if guid not in caller.host.spec.southbound_guid.lower():
                raise Refusal(StatusCode.PERMISSION_DENIED, "This token is for another GUID.")
            return caller.host
        found = [host for host in self._hosts.lookup(_HOSTS_BY_GUID, guid) if may_speak_for(caller.team, host)]
        if len(found) > 1:
            names = ", ".join(sorted(host.name for host in found))
            raise Refusal(StatusCode.FAILED_PRECONDITION, f"The hosts {names} have one GUID. Retire all but one.")
        if found and found[0].spec.revoked:
            raise Refusal(StatusCode.PERMISSION_DENIED, f"Host {found[0].name} is revoked.")
        return found[0] if found else None

    async def _end_old_token(self, name: str, digest: str) -> None:
        host = await self._client.get(Host, name)
        if host and _replaces_another(host, digest):
            await self._client.patch(host, {"spec": {"southboundOldTokenHash": None}})

    def _host_with(self, digest: str) -> Host | None:
        for host in self._hosts.lookup(_HOSTS_BY_TOKEN_HASH, digest):
            if not (host.spec.revoked or host.deleting):
                return host
        return None


def _replaces_another(host: Host, digest: str) -> bool:
    """Whether this is a new token whose first use must end the old one."""
    return bool(host.spec.southbound_old_token_hash) and digest == host.spec.southbound_token_hash


def _caller_for(host: Host) -> Caller:
    return Caller(host.spec.pool.namespace if host.spec.pool else "", host)
