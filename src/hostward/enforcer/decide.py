"""Works out what each pod on this node may send and receive, from the cluster's objects. It does no I/O."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from hostward.enforcer import addresses
from hostward.enforcer.addresses import EVERYWHERE, Addresses
from hostward.enforcer.objects import Attachment, Cluster, Peer, Pod, Policy, Port, Rule

Direction = Literal["Ingress", "Egress"]
PROTOCOLS = ("TCP", "UDP", "SCTP")


class Allowance(NamedTuple):
    """Allows connections with these peers, to these ports of whichever end is the server."""

    peers: Addresses
    protocol: str = ""
    """Empty for every protocol, also those that have no ports."""
    first_port: int = 0
    last_port: int = 65535


class LocalPod(NamedTuple):
    """A pod on this node, with what it may receive and send."""

    interface: str
    address: int
    ingress: tuple[Allowance, ...] | None
    """None if no policy isolates the pod in this direction."""
    egress: tuple[Allowance, ...] | None


def local_pods(cluster: Cluster, attachments: Sequence[Attachment], own_range: str) -> list[LocalPod]:
    """Return the pods that may use the network. An attachment that is left out gets no traffic at all."""
    listed = [(number, pod) for pod in cluster.pods if (number := addresses.number_of(pod.address)) is not None]
    admitted = _admitted(cluster, attachments, listed)
    # The API may lag behind the runtime, so only attachments say who has an address of this node.
    ((first, last),) = addresses.block(own_range)
    claims = Counter(number for number, _ in listed)
    remote = [(number, pod) for number, pod in listed if claims[number] == 1 and not first <= number <= last]
    policies = _Policies(cluster, [*remote, *((number, pod) for _, number, pod in admitted)])
    return [
        LocalPod(interface, number, policies.allowances(pod, "Ingress"), policies.allowances(pod, "Egress"))
        for interface, number, pod in admitted
    ]


def _admitted(
    cluster: Cluster, attachments: Sequence[Attachment], listed: Sequence[tuple[int, Pod]]
) -> list[tuple[str, int, Pod]]:
    by_name = {(pod.metadata.namespace, pod.metadata.name): pod for pod in cluster.pods}
    taken = {number for number, _ in listed}
    holders = Counter(each.address for each in attachments)
    found = []
    for each in sorted(attachments):
        pod, number = by_name.get((each.namespace, each.name)), addresses.number_of(each.address)
        if pod is None or number is None or holders[each.address] > 1:
            continue
        is_that_pod = each.uid in ("", pod.metadata.uid, pod.metadata.annotations.static_pod_uid)
        # While the API shows only another pod at this address, other nodes would give this pod that one's access.
        passes_for_another = number in taken and pod.address != each.address
        if is_that_pod and not passes_for_another:
            found.append((each.interface, number, pod))
    return found


class _Policies:
    """Evaluates policies for one moment. It resolves each list of peers once, however many rules and pods share it."""

    def __init__(self, cluster: Cluster, pods: Sequence[tuple[int, Pod]]) -> None:
        self._namespaces = cluster.namespaces
        self._pods: defaultdict[str, list[tuple[int, Pod]]] = defaultdict(list)
        for number, pod in pods:
            self._pods[pod.metadata.namespace].append((number, pod))
        self._policies: defaultdict[str, list[Policy]] = defaultdict(list)
        for policy in sorted(cluster.policies, key=lambda each: each.metadata.name):
            self._policies[policy.metadata.namespace].append(policy)
        self._by_peers: dict[tuple[str, str], Addresses] = {}
        self._by_rule: dict[tuple[str, str, Direction, int], list[Allowance]] = {}

    def allowances(self, pod: Pod, direction: Direction) -> tuple[Allowance, ...] | None:
        namespace = pod.metadata.namespace
        selecting = [
            policy
            for policy in self._policies[namespace]
            if direction in policy.spec.policy_types and policy.spec.pod_selector.matches(pod.metadata.labels)
        ]
        if not selecting:
            return None
        found: list[Allowance] = []
        for policy in selecting:
            for index, rule in enumerate(policy.spec.ingress if direction == "Ingress" else policy.spec.egress):
                key = namespace, policy.metadata.name, direction, index
                if key not in self._by_rule:
                    self._by_rule[key] = list(self._for_any_pod(rule, namespace, direction))
                found += self._by_rule[key]
                if direction == "Ingress":
                    found += self._to_own_named_ports(rule, pod)
        return tuple(each for each in found if each.peers)

    def _for_any_pod(self, rule: Rule, namespace: str, direction: Direction) -> Iterator[Allowance]:
        peers = self._addresses(rule.sources if direction == "Ingress" else rule.destinations, namespace)
        if not rule.ports:
            yield Allowance(peers)
        for port in rule.ports:
            if port.protocol not in PROTOCOLS:
                continue
            if port.port is None:
                yield Allowance(peers, port.protocol)
            elif isinstance(port.port, int):
                yield Allowance(peers, port.protocol, port.port, port.end_port or port.port)
            elif direction == "Egress":
                yield from self._to_peers_named_port(port, peers)

    def _to_own_named_ports(self, rule: Rule, pod: Pod) -> Iterator[Allowance]:
        for port in rule.ports:
            if isinstance(port.port, str) and port.protocol in PROTOCOLS:
                for number in pod.ports_named(port.port, port.protocol):
                    peers = self._addresses(rule.sources, pod.metadata.namespace)
                    yield Allowance(peers, port.protocol, number, number)

    def _to_peers_named_port(self, port: Port, peers: Addresses) -> Iterator[Allowance]:
        """Yield the allowances for a named port of the peers. Each pod may use the name for a different number."""
        by_number = defaultdict(list)
        for pods in self._pods.values():
            for address, pod in pods:
                if addresses.contains(peers, address):
                    for number in pod.ports_named(str(port.port), port.protocol):
                        by_number[number].append((address, address))
        for number, ranges in sorted(by_number.items()):
            yield Allowance(addresses.merged(ranges), port.protocol, number, number)

    def _addresses(self, peers: Sequence[Peer], namespace: str) -> Addresses:
        if not peers:
            return EVERYWHERE
        key = namespace, repr(peers)
        if key not in self._by_peers:
            self._by_peers[key] = addresses.merged(each for peer in peers for each in self._ranges(peer, namespace))
        return self._by_peers[key]

    def _ranges(self, peer: Peer, own_namespace: str) -> Iterator[tuple[int, int]]:
        if peer.ip_block is not None:
            yield from addresses.block(peer.ip_block.cidr, peer.ip_block.excepted)
            return
        if peer.namespace_selector is not None:
            selector = peer.namespace_selector
            names = [each.metadata.name for each in self._namespaces if selector.matches(each.metadata.labels)]
        elif peer.pod_selector is not None:
            names = [own_namespace]
        else:  # a sort of peer that is newer than this program allows nothing
            return
        for name in names:
            for number, pod in self._pods.get(name, ()):
                if peer.pod_selector is None or peer.pod_selector.matches(pod.metadata.labels):
                    yield number, number
