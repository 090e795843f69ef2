"""Lists the members of a workload cluster's etcd, and removes one."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import TypeVar
from urllib.parse import quote

import msgspec
from msgspec import field

from hostward.api.core import Node
from hostward.api.meta import is_condition_true
from hostward.api.releases import distribution_in
from hostward.base.json_text import decode_json
from hostward.base.text import printable, shortened
from hostward.hub.workloads.pods import Pod
from hostward.kube.client import Client
from hostward.kube.errors import KubeError

T = TypeVar("T")

_OUTPUT, _ERRORS, _STATUS = 1, 2, 3
# A dead member makes a check of health take all of this, and one that is only slow must not be taken for dead.
_QUERY_TIMEOUT = "6s"
# etcd answers a removal once it has stopped dialling that member, and gives itself 7 s for any request.
_REMOVAL_TIMEOUT = "15s"


@dataclass(frozen=True)
class Member:
    """One member of etcd."""

    node: str
    """Empty for one that has never started."""
    healthy: bool
    id: int = 0
    votes: bool = True
    leaving: bool = False
    """It has been asked to leave, which k3s and RKE2 do in their own time."""


class _Listed(msgspec.Struct):
    id: int = field(name="ID")
    name: str = ""
    client_urls: list[str] = field(name="clientURLs", default_factory=list)
    is_learner: bool = field(name="isLearner", default=False)


class _List(msgspec.Struct):
    members: list[_Listed]


class _Health(msgspec.Struct):
    endpoint: str
    health: bool


class Etcd:
    """A cluster's etcd.

    kubeadm's etcd is asked with etcdctl in one of its own pods. For k3s and RKE2, the Nodes show the members.
    """

    def __init__(self, workload: Client, nodes: Collection[Node], leaving: Collection[str]) -> None:
        self._workload = workload
        self._nodes = {node.name: node for node in nodes}
        self._leaving = leaving
        self._pod: Pod | None = None

    async def members(self) -> list[Member]:
        """List the members with their health. The list is empty if etcd runs outside the cluster."""
        etcd_nodes = [node for node in self._nodes.values() if node.has_role("etcd") and _is_rancher(node)]
        if etcd_nodes:
            staying = (
                node
                for node in etcd_nodes
                if _etcd_annotation(node, "removed-node-name") not in node.metadata.annotations
            )
            return [_member_on(node) for node in staying]
        listed = await self._workload.list(Pod, "kube-system", labels="component=etcd,tier=control-plane")
        pods = [pod for pod in listed if pod.is_mirror and pod.spec.node_name in self._nodes]
        pods.sort(key=lambda pod: (not pod.ready, pod.spec.node_name in self._leaving))
        failures = []
        for pod in pods:
            self._pod = pod
            try:
                return await self._query_members()
            except KubeError as error:
                failures.append(error)
        if failures:
            raise failures[0]  # the last pod is the likeliest to be dead, which says nothing of the others
        return []

    async def remove(self, member: Member) -> bool:
        """Remove a member, or ask it to leave. Give whether it is out by now. Call `members` first."""
        if self._pod is None:
            node = self._nodes[member.node]
            await self._workload.patch(
                node, {"metadata": {"annotations": {_etcd_annotation(node, "remove"): "true"}}}, checked=False
            )
            return False
        streams = await self._etcdctl("member", "remove", f"{member.id:x}", timeout=_REMOVAL_TIMEOUT)
        if b'"Success"' not in streams.get(_STATUS, b""):
            raise _failure(streams)
        return True

    async def _query_members(self) -> list[Member]:
        listed = _decoded(await self._etcdctl("member", "list"), _List).members
        health = _decoded(await self._etcdctl("endpoint", "health", "--cluster"), list[_Health])
        healthy_urls = {each.endpoint for each in health if each.health}
        return [
            Member(each.name, bool(healthy_urls & {*each.client_urls}), each.id, not each.is_learner) for each in listed
        ]

    async def _etcdctl(self, *words: str, timeout: str = _QUERY_TIMEOUT) -> dict[int, bytes]:
        assert self._pod is not None
        given = (word.partition("=") for container in self._pod.spec.containers[:1] for word in container.command)
        flags = {name: value for name, _, value in given}
        ca = flags.get("--trusted-ca-file", "/etc/kubernetes/pki/etcd/ca.crt")
        login = f"{ca.rpartition('/')[0]}/healthcheck-client"
        command = ["etcdctl", f"--cacert={ca}", f"--cert={login}.crt", f"--key={login}.key", "--write-out=json"]
        command += [
            f"--endpoints={flags.get('--listen-client-urls', '').split(',')[0]}",
            f"--command-timeout={timeout}",
            *words,
        ]
        query = [("container", "etcd"), ("stdout", "true"), ("stderr", "true"), *(("command", w) for w in command)]
        path = f"{Pod.KIND.path('kube-system')}/{quote(self._pod.name, safe='')}/exec"
        return await self._workload.transport.channels(path, query)


def _is_rancher(node: Node) -> bool:
    return distribution_in(node.status.node_info.kubelet_version) != "kubeadm"


def _member_on(node: Node) -> Member:
    is_leaving = (
        node.metadata.annotations.get(_etcd_annotation(node, "remove")) == "true"
    )  # one that has joined again says "false"
    return Member(node.name, is_condition_true(node.status.conditions, "Ready"), leaving=is_leaving)


def _etcd_annotation(node: Node, name: str) -> str:
    return f"etcd.{distribution_in(node.status.node_info.kubelet_version)}.cattle.io/{name}"


def _decoded(streams: dict[int, bytes], shape: type[T]) -> T:
    try:
        return decode_json(streams.get(_OUTPUT, b""), type=shape)
    except msgspec.MsgspecError:
        raise _failure(streams) from None


def _failure(streams: dict[int, bytes]) -> KubeError:
    lines = (streams.get(_ERRORS) or streams.get(_STATUS, b"")).decode(errors="replace").strip().splitlines()
    return KubeError(f"etcdctl failed: {printable(shortened(lines[-1], 300)) if lines else 'it said nothing'}")
