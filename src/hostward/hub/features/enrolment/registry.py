"""Turns a proved key into its Host, spending one use of a token if the key is new."""

import base64
import logging
import secrets

from hostward.api.holds import is_unheard
from hostward.api.hosts import Host, HostSpec
from hostward.api.meta import ObjectMeta
from hostward.api.names import HOST_NAME_LABEL, ID
from hostward.api.tokens import JoinToken
from hostward.base.errors import HostwardError
from hostward.base.keys import fingerprint
from hostward.hub.features.enrolment import decide, restore_check
from hostward.hub.features.enrolment.token_uses import EnrolmentRequest, TokenUseCounter
from hostward.hub.gateway.protocols import revoked, unknown_key
from hostward.hub.runtime.caches import Caches, Context
from hostward.kube.cache import Index
from hostward.kube.errors import AlreadyExists
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)

HOSTS_BY_FINGERPRINT = Index(Host, lambda host: [fingerprint(base64.b64decode(host.spec.public_key))])


class Fingerprints:
    """Looks agents up by the fingerprint of their key, which tokens keep."""

    def __init__(self, caches: Caches) -> None:
        self._hosts = caches.hosts
        self._clusters = caches.clusters

    def is_enrolled(self, key_fingerprint: str) -> bool:
        return bool(self._hosts.lookup(HOSTS_BY_FINGERPRINT, key_fingerprint))

    def has_used(self, token: JoinToken, key_fingerprint: str) -> bool:
        """Whether the key has enrolled with the token, so that the token need not reserve a use for it any more."""
        if (named := token.spec.cluster) is None:
            return self.is_enrolled(key_fingerprint)
        cluster = self._clusters.get(named.name, named.namespace)
        return cluster is not None and fingerprint(base64.b64decode(cluster.spec.agent_key or "")) == key_fingerprint


class HostRegistry:
    """Finds the Host of each agent that connects, and creates one for a new agent with a valid token."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._caches = context.caches
        self._token_uses = TokenUseCounter(context.client, Fingerprints(context.caches).is_enrolled)

    async def identify(self, proof: pb.Proof) -> Host:
        """Give the Host of a proved key. Raises AgentRefused."""
        key = base64.b64encode(proof.public_key).decode()
        host = self._caches.host_with_key(key)
        if host is None and proof.HasField("enrolment"):
            host = await self._enrol(key, proof)
        if host is None and (error := self._caches.hosts.error):  # it may have enrolled at another replica since
            raise HostwardError(f"Cannot look a key up: {error}")
        if host is None or host.deleting:
            raise unknown_key()
        if host.spec.revoked:
            raise revoked(host)
        return (
            await restore_check.compare_with_backup(self._client, self._caches, host, proof)
            if is_unheard(host)
            else host
        )

    async def _enrol(self, key: str, proof: pb.Proof) -> Host:
        asked = proof.enrolment
        key_fingerprint = fingerprint(proof.public_key)
        names = decide.candidate_names(asked.wanted_name, proof.facts.hostname, key_fingerprint)
        token_name = asked.token_name[:253]
        found = await self._token_uses.count(
            token_name, EnrolmentRequest(key, key_fingerprint, names, asked.token_secret)
        )
        host = found if isinstance(found, Host) else await self._create(key, names, found)
        await self._token_uses.end_reservation(token_name, key_fingerprint)
        return host

    async def _create(self, key: str, names: list[str], token: JoinToken) -> Host:
        """Create the Host under the first free name. A Host that has this key already is from an earlier attempt."""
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
