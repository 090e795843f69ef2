"""A cluster's items, with the look-ups that both its graph and an impact need."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property

from hostward.wire.topology import Endpoint, Item, LabelTest, id_of, read_item

_DEEPEST = 16
"""Owners can form a ring."""


class Inventory:
    def __init__(self, encoded: Iterable[bytes]) -> None:
        self.items = {item.id: item for item in map(read_item, encoded)}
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
        """The top of its chain of controllers. A static pod, or one with no owner, is its own."""
        id_, item = pod.id, pod
        for _ in range(_DEEPEST):
            if not item.owners or item.owners[0].kind == "Node":
                break
            id_ = self.owner_ids(item)[0]
            if id_ not in self.items:
                break
            item = self.items[id_]
        return id_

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
            yield from (pod for pod in bucket if all(_passes(test, pod.labels) for test in tests))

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
