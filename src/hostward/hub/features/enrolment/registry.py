"""Turns a proved key into its Host, spending one use of a token if the key is new."""

import asyncio
import base64
import contextlib
import logging
import secrets
import weakref

from hostward.api.holds import is_unheard
from hostward.api.hosts import Host, HostSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import HOST_NAME_LABEL, ID
from hostward.api.tokens import JoinToken
from hostward.base.clock import now
from hostward.base.errors import HostwardError
from hostward.base.keys import fingerprint
from hostward.hub.caches import Caches, Context
from hostward.hub.features.enrolment import decide, restored
from hostward.hub.gateway.protocols import revoked, unknown_key
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import AlreadyExists, KubeError
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)


class Fingerprints:
    """Looks agents up by the short form of their key that tokens keep."""

    def __init__(self, caches: Caches) -> None:
        self._hosts = caches.hosts
        self._hosts.add_index("fingerprint", lambda host: [fingerprint(base64.b64decode(host.spec.public_key))])
        self._clusters = caches.clusters

    def is_enrolled(self, key_fingerprint: str) -> bool:
        return bool(self._hosts.by_index("fingerprint", key_fingerprint))

    def has_used(self, token: JoinToken, key_fingerprint: str) -> bool:
        if (named := token.spec.cluster) is None:
            return self.is_enrolled(key_fingerprint)
        cluster = self._clusters.get(named.name, named.namespace)
        return cluster is not None and fingerprint(base64.b64decode(cluster.spec.agent_key or "")) == key_fingerprint


class HostRegistry:
    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._fingerprints = Fingerprints(context.caches)
        self._turns: weakref.WeakValueDictionary[str, asyncio.Lock] = weakref.WeakValueDictionary()

    async def identify(self, proof: pb.Proof) -> Host:
        key = base64.b64encode(proof.public_key).decode()
        host = self._caches.host_with_key(key)
        if host is None and proof.HasField("enrolment"):
            host = await self._enrol(key, proof)
        if host is None and (trouble := self._caches.hosts.error):  # it may have enrolled at another replica since
            raise HostwardError(f"Cannot look a key up: {trouble}")
        if host is None or host.deleting:
            raise unknown_key()
        if host.spec.revoked:
            raise revoked(host)
        return await restored.compare(self._client, self._caches, host, proof) if is_unheard(host) else host

    async def _enrol(self, key: str, proof: pb.Proof) -> Host:
        asked, short = proof.enrolment, fingerprint(proof.public_key)
        names = decide.candidate_names(asked.wanted_name, proof.facts.hostname, short)

        async def count() -> JoinToken | Host:
            token = decide.checked(await self._client.get(JoinToken, asked.token_name[:253]), asked.token_secret)
            # Read after the token: a key that has left `reserved` has a Host, even if this cache lacks it.
            for host in await asyncio.gather(*(self._client.get(Host, name) for name in names)):
                if host and host.spec.public_key == key:
                    return host
            spec = decide.spend(token.spec, short, self._fingerprints.is_enrolled, now())
            changes = {"spec": {"used": spec.used, "reserved": spec.reserved}}
            return token if spec == token.spec else await self._client.patch(token, changes)

        # Hosts that share a token take turns here, rather than in conflicts at the store.
        turn = self._turns.setdefault(asked.token_name, asyncio.Lock())
        async with turn:
            found = await retry_on_conflict(count)
        host = found if isinstance(found, Host) else await self._create(key, names, found)
        with contextlib.suppress(KubeError):  # then the token's controller does it
            async with turn:
                await retry_on_conflict(lambda: self._end_reservation(asked.token_name, short))
        return host

    async def _end_reservation(self, token_name: str, short: str) -> None:
        """While a key is reserved the token lets it in, also after its Host has been retired."""
        token = await self._client.get(JoinToken, token_name)
        if token and short in token.spec.reserved:
            waiting = [key for key in token.spec.reserved if key != short and not self._fingerprints.is_enrolled(key)]
            await self._client.patch(token, {"spec": {"reserved": waiting or None}})

    async def _create(self, key: str, names: list[str], token: JoinToken) -> Host:
        spec = HostSpec(public_key=key, approved=token.spec.auto_approve)
        for name in names:
            labels = {**token.spec.labels, HOST_NAME_LABEL: name}
            metadata = ObjectMeta(name=name, labels=labels, annotations={ID: secrets.token_hex(8)})
            try:
                host = await self._client.create(Host(metadata=metadata, spec=spec))
            except AlreadyExists:
                if (other := await self._client.get(Host, name)) and other.spec.public_key == key:
                    return other
            else:
                log.info("Host %s enrolled with token %s", name, token.name)
                return host
        raise HostwardError(f"Every name for a new host is taken: {', '.join(names)}.")
