"""Decodes a cluster's items, and offers the look-ups that both its graph and an impact need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from hostward.base.errors import InputError
from hostward.wire.topology import SCOPE, Endpoint, Item, LabelTest, id_of, read_item

MAX_MATCHES = 4
"""How many budgets may match each pod, on average. With more than one, Kubernetes cannot evict a pod anyway."""
MAX_TESTS = 5_000_000


class TooLarge(InputError):
    """The answer would cost more than a limit allows."""


class Inventory:
    """A cluster's items, by id and by kind."""

    def __init__(self, encoded: Iterable[bytes]) -> None:
        self.items = {item.id: item for item in map(read_item, encoded)}
        self.scope = self.items.pop(SCOPE, Item("Scope", ""))
        self._matches = self._tests = 0
        self._of_kind: defaultdict[str, list[Item]] = defaultdict(list)
        for id_ in sorted(self.items):
            self._of_kind[self.items[id_].kind].append(self.items[id_])

    def of_kind(self, kind: str) -> list[Item]:
        return self._of_kind.get(kind, [])

    def owner_ids(self, item: Item) -> list[str]:
        return [
            id_of(kind, "" if kind in ("Node", "Namespace") else item.namespace, name) for kind, name in item.owners
        ]

    def workload_of(self, pod: Item) -> str:
        """Give the id of the workload by which a pod's replicas are counted.

        That is never an operator above the workload, since an operator's workloads can go down one by one.
        """
        if not pod.owners or pod.owners[0].kind == "Node":
            return pod.id
        id_ = self.owner_ids(pod)[0]
        if (owner := self.items.get(id_)) is None or not owner.owners:
            return id_
        is_a_step = owner.kind in ("ReplicaSet", "ReplicationController") or owner.owners[0].kind == "CronJob"
        return self.owner_ids(owner)[0] if is_a_step else id_

    def endpoints_of(self, service: Item) -> list[Endpoint] | None:
        """Give a Service's endpoints, or None if no slice is known. A pod with two address families counts once."""
        found = self._endpoints.get((service.namespace, service.name))
        return None if found is None else list(found.values())

    def covered_by(self, budget: Item) -> Iterator[Item]:
        """Yield the pods that a budget covers: none with no selector, and its whole namespace with an empty one."""
        if (tests := budget.selector) is None:
            return
        choices = [
            [self._pods.get((budget.namespace, test.key, value), []) for value in {*test.values}]
            for test in tests
            if test.operator == "In"
        ]
        choices.append([self._pods.get((budget.namespace, "", ""), [])])
        for bucket in min(choices, key=lambda buckets: sum(map(len, buckets))):
            self._tests += len(bucket) * (1 + sum(1 + len(test.values) for test in tests))
            self._check_cost()
            found = [pod for pod in bucket if all(_passes(test, pod.labels) for test in tests)]
            self._matches += len(found)
            self._check_cost()
            yield from found

    def _check_cost(self) -> None:
        if self._tests > MAX_TESTS or self._matches > MAX_MATCHES * len(self.of_kind("Pod")) + 10_000:
            limit = f"the limit of {MAX_MATCHES} for each pod, or of {MAX_TESTS:,} tests of labels"
            raise TooLarge(f"The cluster's disruption budgets are over {limit}. Put them in excludeKinds.")

    @cached_property
    def _endpoints(self) -> dict[tuple[str, str], dict[str, Endpoint]]:
        found: dict[tuple[str, str], dict[str, Endpoint]] = {}
        for part in self.of_kind("EndpointSlice"):
            for service in part.services[:1]:
                known = found.setdefault((part.namespace, service), {})
                for each in part.endpoints:
                    if each.ready or (each.pod or each.address) not in known:
                        known[each.pod or each.address] = each
        return found

    @cached_property
    def _pods(self) -> dict[tuple[str, str, str], list[Item]]:
        """Index the pods by namespace, label key and value. The empty key and value give all pods of a namespace."""
        found = defaultdict(list)
        for pod in self.of_kind("Pod"):
            for key, value in (("", ""), *pod.labels.items()):
                found[pod.namespace, key, value].append(pod)
        return found


def _passes(test: LabelTest, labels: dict[str, str]) -> bool:
    found = labels.get(test.key) in test.values if test.operator in ("In", "NotIn") else test.key in labels
    return found == (test.operator in ("In", "Exists"))
