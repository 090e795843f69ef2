"""Turns each object of a backup into what the new store is given. Pure, so a repeated restore writes the same."""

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

_TRANSIENT_STATUS_FIELDS = ("link", "clone", "tally")
"""Status fields that describe the old store's connections and resource versions, and so are not restored."""
_FILLED_IN_BY_THE_STORE = {Namespace.KIND: "spec", ServiceAccount.KIND: "secrets"}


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

    def manifest(self, item: Item, new_uids: Mapping[str, str]) -> Body:
        """Give the manifest to create. `new_uids` has the new UID for each old UID.

        A reference to an owner with no new UID is dropped, because the garbage collector would delete the object.
        """
        old = item.body["metadata"]
        metadata = {
            "name": item.meta.name,
            "namespace": item.meta.namespace,
            "labels": item.meta.labels,
            "annotations": self._annotations(item),
            "finalizers": _own_finalizers(item),
            "ownerReferences": [
                each | {"uid": new_uids[each["uid"]]}
                for each in old.get("ownerReferences", ())
                if each["uid"] in new_uids
            ],
        }
        left_out = ("status", _FILLED_IN_BY_THE_STORE.get(item.kind))
        body = copy.deepcopy({name: part for name, part in _readable(item).items() if name not in left_out})
        spec_changes = self._policy_of(item).spec_changes
        if spec_changes and item.resource:
            body["spec"] = _without_nulls(body.get("spec", {}) | spec_changes(item.resource, self.facts, new_uids))
        return body | {"metadata": {name: value for name, value in metadata.items() if value}}

    def status(self, item: Item, generation: int) -> Body:
        """Give the status to write, for an object that now has this generation.

        An observed generation that was current in the backup becomes the new generation. Any other is dropped.
        """
        resource = item.resource
        if resource is None or "status" not in resource.__struct_fields__:
            return {}
        stored = _readable(item).get("status", {})
        status = {k: copy.deepcopy(v) for k, v in stored.items() if k not in _TRANSIENT_STATUS_FIELDS}
        counters = [(part, "observedGeneration") for part in (status, *status.get("conditions", ()))]
        for part, name in (*counters, (status.get("sync", {}), "generation")):
            if part.pop(name, None) == item.meta.generation:
                part[name] = generation
        status_changes = self._policy_of(item).status_changes
        if status_changes and item.resource:
            status |= status_changes(item.resource, self.facts)
        if SAVED in (annotations := self._annotations(item)):  # or a replace before the hub's start would end the hold
            status["savedAnnotations"] = worth_saving(annotations)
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
        annotations = dict(item.meta.annotations)
        if SAVED not in annotations:  # `kubectl replace` may have dropped them just before the backup
            annotations = item.body.get("status", {}).get("savedAnnotations", {}) | annotations
        if held := self.holds.get((item.kind, item.key)):
            annotations = _without_nulls(annotations | marker_of(*held))
            host = item.read(Host)
            if host is None or host.southbound:
                annotations |= marked_as_saved(annotations)
        return annotations

    def _policy_of(self, item: Item) -> RestorePolicy[Any]:
        return self.policies[item.kind] if item.kind in OWN_KINDS else RESTORED_AS_IS


def _own_finalizers(item: Item) -> list[str]:
    """Give Hostward's finalizers. The new store may have no controller that would remove the others."""
    return [name for name in item.meta.finalizers if name.startswith("hostward.dev/")]


def _readable(item: Item) -> Body:
    """Give the object without its unreadable fields, which an earlier release stored and today's store would refuse."""
    return manifest_of(item.salvaged) if item.salvaged else item.body


def _without_nulls(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
