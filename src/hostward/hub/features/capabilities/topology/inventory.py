"""A cluster's items, with the look-ups that both its graph and an impact need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from hostward.base.errors import InputError
from hostward.wire.topology import SCOPE, Endpoint, Item, LabelTest, id_of, read_item

MOST_MATCHES = 4
"""Of budgets with pods, for each pod. With more than one, Kubernetes cannot evict a pod anyway."""
MOST_TESTS = 5_000_000


class TooLarge(InputError):
    """The answer would cost more than a limit allows."""


class Inventory:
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
        """What its replicas are counted by. Not an operator above that, whose workloads can go down one by one."""
        if not pod.owners or pod.owners[0].kind == "Node":
            return pod.id
        id_ = self.owner_ids(pod)[0]
        if (owner := self.items.get(id_)) is None or not owner.owners:
            return id_
        is_a_step = owner.kind in ("ReplicaSet", "ReplicationController") or owner.owners[0].kind == "CronJob"
        return self.owner_ids(owner)[0] if is_a_step else id_

    def endpoints_of(self, service: Item) -> list[Endpoint] | None:
        """None if no slice is known. A pod with two address families counts once."""
        found = self._endpoints.get((service.namespace, service.name))
        return None if found is None else list(found.values())

    def covered_by(self, budget: Item) -> Iterator[Item]:
        """With no selector it covers nothing; with an empty one, its whole namespace."""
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
        if self._tests > MOST_TESTS or self._matches > MOST_MATCHES * len(self.of_kind("Pod")) + 10_000:
            limit = f"the limit of {MOST_MATCHES} for each pod, or of {MOST_TESTS:,} tests of labels"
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
        """By namespace and label; and under an empty label, all of a namespace."""
        found = defaultdict(list)
        for pod in self.of_kind("Pod"):
            for key, value in (("", ""), *pod.labels.items()):
                found[pod.namespace, key, value].append(pod)
        return found


def _passes(test: LabelTest, labels: dict[str, str]) -> bool:
    found = labels.get(test.key) in test.values if test.operator in ("In", "NotIn") else test.key in labels
    return found == (test.operator in ("In", "Exists"))
