"""Turns a cluster agent's proved key into its HostwardCluster, spending a token if the key is new."""

import base64
import contextlib
import logging

from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Key
from hostward.api.tokens import JoinToken
from hostward.base.clock import now
from hostward.base.keys import fingerprint
from hostward.hub.features.enrolment import decide
from hostward.hub.gateway.protocols import AgentRefused, unknown_cluster_agent
from hostward.hub.runtime.caches import Context
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import KubeError
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)


class ClusterAgentRegistry:
    """Finds the cluster of each cluster agent that connects, and stores a new agent's key."""

    def __init__(self, context: Context) -> None:
        self._client = context.client
        self._clusters = context.caches.clusters

    async def identify(self, proof: pb.Proof) -> HostwardCluster:
        """Give the cluster of a proved key. Raises AgentRefused.

        A valid token decides. A spent token, as in a manifest that was applied again, does not lock a known key out.
        """
        key = base64.b64encode(proof.public_key).decode()
        refusal = unknown_cluster_agent()
        cluster = None
        if proof.HasField("enrolment"):
            try:
                cluster = await retry_on_conflict(lambda: self._enrol(key, proof))
            except AgentRefused as error:
                refusal = error
        namespace, _, name = proof.cluster_agent.cluster[:400].partition("/")
        if cluster is None and namespace and name:
            cluster = await self._with_key(Key(namespace, name), key)
        if cluster is None:
            raise refusal
        await self._clusters.catch_up(cluster.metadata.resource_version)  # or the cache would cut the new key off
        return cluster

    async def _with_key(self, named: Key, key: str) -> HostwardCluster | None:
        cluster = self._clusters.get(named.name, named.namespace)
        if not (cluster and cluster.spec.agent_key == key):
            cluster = await self._client.get(HostwardCluster, named.name, named.namespace)
        return cluster if cluster and cluster.spec.agent_key == key and not cluster.deleting else None

    async def _enrol(self, key: str, proof: pb.Proof) -> HostwardCluster:
        """Spend the token, and replace the cluster's key. Whoever can make a token could also have written the key."""
        asked = proof.enrolment
        found = await self._client.get(JoinToken, asked.token_name[:253])
        token = decide.require_valid_token(found, asked.token_secret, for_cluster=True)
        named = token.spec.cluster
        assert named is not None
        cluster = await self._client.get(HostwardCluster, named.name, named.namespace)
        if cluster is None or cluster.deleting or named.uid not in ("", cluster.metadata.uid):
            raise AgentRefused(pb.Refusal.BAD_TOKEN, f"This join token is for the cluster {named.key}, which is gone.")
        if cluster.spec.agent_key != key:
            spec = decide.spend(token.spec, fingerprint(proof.public_key), now())
            token = await self._client.patch(token, {"spec": {"used": spec.used, "reserved": spec.reserved}})
            cluster = await self._client.patch(cluster, {"spec": {"agentKey": key}})
            log.info("The agent of cluster %s enrolled", cluster.key)
        if token.spec.reserved:  # or a key that is revoked could come back on it
            with contextlib.suppress(KubeError):  # then the token's controller does it
                await self._client.patch(token, {"spec": {"reserved": None}}, checked=False)
        return cluster
