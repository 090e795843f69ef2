"""From an object in a backup to what a new store is given. Pure, so a restore that is run again writes the same."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from hostward.api.core import ConfigMap, Namespace, ServiceAccount
from hostward.api.holds import HELD, marker_of, message_of, summary_of
from hostward.api.hosts import Host
from hostward.api.meta import Condition
from hostward.api.restores import RestoreHold, restore_hold_for
from hostward.api.saved_annotations import SAVED, marked_as_saved, worth_saving
from hostward.api.schema import Status
from hostward.hub.backup.contents import ADDRESS, OWN_KINDS, Body, Item
from hostward.hub.backup.hold_planner import Holds
from hostward.hub.backup.policy import RESTORED_AS_IS, RestoreFacts, RestorePolicies, RestorePolicy
from hostward.kube.codec import manifest_of, to_json

_OF_THE_OLD_STORE = ("link", "clone", "tally")
"""Fields of a status that speak of its connections and resource versions."""


@dataclass(frozen=True)
class Rewriter:
    """Gives the manifest and the status that a restore writes for each object."""

    policies: RestorePolicies
    facts: RestoreFacts
    holds: Holds = field(default_factory=dict)

    def is_restored(self, item: Item) -> bool:
        """Whether an object is put into the new store. One whose deletion the hub had finished is not."""
        if (item.kind, item.key) == (ConfigMap.KIND, ADDRESS):  # a restore writes the address last
            return False
        is_restored = self._policy_of(item).is_restored
        if is_restored and item.resource and not is_restored(item.resource, self.facts):
            return False
        return not item.meta.deletion_timestamp or item.kind == Namespace.KIND or bool(_own_finalizers(item))

    def with_hold_records(self, items: list[Item]) -> list[Item]:
        """Add a RestoreHold for each object that this restore holds, in place of any that an earlier restore left."""
        records = {}
        for item in items:
            held = self.holds.get((item.kind, item.key))
            if held and item.resource:
                record = restore_hold_for(item.resource, held[1])
                body = manifest_of(record)
                body["metadata"]["uid"] = f"hold-{item.meta.uid}"  # the writer tells objects apart by their old UIDs
                records[record.key] = Item.of(RestoreHold.KIND, body)
        kept = (item for item in items if item.kind != RestoreHold.KIND or item.key not in records)
        return [*kept, *records.values()]

    def is_written_last(self, item: Item) -> bool:
        """Whether an object must wait until all the others have their new UIDs."""
        return self._policy_of(item).written_last

    def manifest(self, item: Item, uids: Mapping[str, str]) -> Body:
        """`uids`: the new UID for each old one. An owner with none is dropped, or the garbage collector would act."""
        old = item.body["metadata"]
        metadata = {
            "name": item.meta.name,
            "namespace": item.meta.namespace,
            "labels": item.meta.labels,
            "annotations": self._annotations(item),
            "finalizers": _own_finalizers(item),
            "ownerReferences": [
                each | {"uid": uids[each["uid"]]} for each in old.get("ownerReferences", ()) if each["uid"] in uids
            ],
        }
        left_out = ("status", *{Namespace.KIND: ["spec"], ServiceAccount.KIND: ["secrets"]}.get(item.kind, ()))
        body = copy.deepcopy({name: part for name, part in _readable(item).items() if name not in left_out})
        spec_changes = self._policy_of(item).spec_changes
        if spec_changes and item.resource:
            body["spec"] = _without_nulls(body.get("spec", {}) | spec_changes(item.resource, self.facts, uids))
        return body | {"metadata": {name: value for name, value in metadata.items() if value}}

    def status(self, item: Item, generation: int) -> Body:
        """Generations start anew. What spoke of the object as it was still does, and nothing else comes to."""
        resource = item.resource
        if resource is None or "status" not in resource.__struct_fields__:
            return {}
        stored = _readable(item).get("status", {})
        status = {k: copy.deepcopy(v) for k, v in stored.items() if k not in _OF_THE_OLD_STORE}
        counters = [(part, "observedGeneration") for part in (status, *status.get("conditions", ()))]
        for part, name in (*counters, (status.get("sync", {}), "generation")):
            if part.pop(name, None) == item.meta.generation:
                part[name] = generation
        status_changes = self._policy_of(item).status_changes
        if status_changes and item.resource:
            status |= status_changes(item.resource, self.facts)
        if SAVED in (notes := self._annotations(item)):  # or a replace before the hub's start would end the hold
            status["savedAnnotations"] = worth_saving(notes)
        annotation, hold = self.holds.get((item.kind, item.key), ("", None))
        if hold is None or not isinstance(getattr(resource, "status", None), Status):
            return status
        status.pop("hold", None)
        if summary := summary_of(resource, hold):
            status["hold"] = to_json(summary)
        if annotation == HELD:  # no controller writes the conditions of a paused object, so the restore does
            ready = Condition(
                type="Ready",
                status="False",
                reason=hold.reason,
                message=message_of(resource, hold),
                last_transition_time=self.facts.restored_at,
                observed_generation=generation,
            )
            status["conditions"] = [to_json(ready), *(c for c in status.get("conditions", ()) if c["type"] != "Ready")]
        return status

    def _annotations(self, item: Item) -> dict[str, str]:
        notes = dict(item.meta.annotations)
        if SAVED not in notes:  # it may have been replaced just before the backup
            notes = item.body.get("status", {}).get("savedAnnotations", {}) | notes
        if held := self.holds.get((item.kind, item.key)):
            notes = _without_nulls(notes | marker_of(*held))
            host = item.read(Host)
            if host is None or host.southbound:
                notes |= marked_as_saved(notes)
        return notes

    def _policy_of(self, item: Item) -> RestorePolicy[Any]:
        return self.policies[item.kind] if item.kind in OWN_KINDS else RESTORED_AS_IS


def _own_finalizers(item: Item) -> list[str]:
    """The new store may have no controller for another's."""
    return [name for name in item.meta.finalizers if name.startswith("hostward.dev/")]


def _readable(item: Item) -> Body:
    """Its body without what cannot be read, which an earlier release stored and today's store would refuse."""
    return manifest_of(item.salvaged) if item.salvaged else item.body


def _without_nulls(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
