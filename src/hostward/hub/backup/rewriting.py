"""From an object in a backup to what a new store is given. Pure, so a restore that is run again writes the same."""

import copy
import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from hostward.api.core import Namespace, ServiceAccount
from hostward.api.holds import HELD, RESTORED
from hostward.api.hosts import Host
from hostward.api.meta import Condition
from hostward.api.saved_annotations import SAVED, marked_as_saved, worth_saving
from hostward.api.tokens import JoinToken
from hostward.api.users import HostUser, HostUserID
from hostward.hub.backup.contents import OWN_KINDS, Body, Item
from hostward.hub.backup.holds import Holds
from hostward.hub.runtime.user_rights import grants_of
from hostward.kube.codec import manifest_of, to_json
from hostward.wire.access import base_claim_id

_OF_THE_OLD_STORE = ("link", "clone", "tally")
"""Fields of a status that speak of its connections and resource versions."""


@dataclass(frozen=True)
class Rewriter:
    taken_at: datetime
    restored_at: datetime
    stale: bool
    """Whether the hub may have run on after the backup."""
    holds: Holds = field(default_factory=dict)
    revoked: frozenset[str] = frozenset()
    """Hosts that the operator knows to have been revoked since."""

    def manifest(self, item: Item, uids: Mapping[str, str]) -> Body:
        """`uids`: the new UID for each old one. An owner with none is dropped, or the garbage collector would act."""
        old = item.body["metadata"]
        metadata = {
            "name": item.meta.name,
            "namespace": item.meta.namespace,
            "labels": item.meta.labels,
            "annotations": self._annotations(item),
            "finalizers": own_finalizers(item),
            "ownerReferences": [
                each | {"uid": uids[each["uid"]]} for each in old.get("ownerReferences", ()) if each["uid"] in uids
            ],
        }
        left_out = ("status", *{Namespace.KIND: ["spec"], ServiceAccount.KIND: ["secrets"]}.get(item.kind, ()))
        body = copy.deepcopy({name: part for name, part in _readable(item).items() if name not in left_out})
        if host := item.read(Host):
            body["spec"] = _without_nulls(body["spec"] | self._for_host(host))
        elif token := item.read(JoinToken):
            body["spec"] = _without_nulls(body["spec"] | self._for_token(token, body["spec"], uids))
        elif self.stale and (record := item.read(HostUserID)) and record.spec.revoked:
            body["spec"]["fromBackup"] = True
        elif isinstance(item.salvaged, HostUser):  # without its unreadable expiry, it would never expire
            body["spec"]["expiresAt"] = to_json(self.taken_at)
        return body | {"metadata": {name: value for name, value in metadata.items() if value}}

    def status(self, item: Item, generation: int) -> Body:
        """Generations start anew. What spoke of the object as it was still does, and nothing else comes to."""
        if item.kind not in OWN_KINDS:
            return {}
        stored = _readable(item).get("status", {})
        status = {k: copy.deepcopy(v) for k, v in stored.items() if k not in _OF_THE_OLD_STORE}
        counters = [(part, "observedGeneration") for part in (status, *status.get("conditions", ()))]
        for part, name in (*counters, (status.get("sync", {}), "generation")):
            if part.pop(name, None) == item.meta.generation:
                part[name] = generation
        if self.stale and (user := item.read(HostUser)):  # what it lost before the backup, it may have got back since
            status["everGranted"] = to_json(grants_of(user.spec))
        if SAVED in (notes := self._annotations(item)):  # or a replace before the hub's start would end the hold
            status["savedAnnotations"] = worth_saving(notes)
        # The controller of what is paused says nothing, so this is the only word on it.
        annotation, hold = self.holds.get((item.kind, item.key), ("", None))
        if hold and annotation == HELD:
            ready = Condition(
                type="Ready",
                status="False",
                reason=hold.reason,
                message=hold.message,
                last_transition_time=self.restored_at,
                observed_generation=generation,
            )
            status["conditions"] = [to_json(ready), *(c for c in status.get("conditions", ()) if c["type"] != "Ready")]
        return status

    def _annotations(self, item: Item) -> dict[str, str]:
        notes = dict(item.meta.annotations)
        if SAVED not in notes:  # it may have been replaced just before the backup
            notes = item.body.get("status", {}).get("savedAnnotations", {}) | notes
        if held := self.holds.get((item.kind, item.key)):
            notes.pop(RESTORED, None)
            notes[held[0]] = held[1].encode()
            host = item.read(Host)
            if host is None or host.southbound:
                notes |= marked_as_saved(notes)
        return notes

    def _for_host(self, host: Host) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if host.name in self.revoked:
            changes |= {"revoked": True, "southboundTokenHash": None, "southboundOldTokenHash": None}
        if self.stale and host.idle and not host.southbound:
            # A machine may have come and gone under this claim. The agent would take the next one's tasks for those.
            suffix = hashlib.sha256(self.restored_at.isoformat().encode()).hexdigest()[:6]
            changes["claimID"] = base_claim_id(host.spec.claim_id) + suffix
        return changes

    def _for_token(self, token: JoinToken, spec: Body, uids: Mapping[str, str]) -> dict[str, Any]:
        changes: dict[str, Any] = {}
        if (cluster := token.spec.cluster) and cluster.uid in uids:
            changes["cluster"] = spec["cluster"] | {"uid": uids[cluster.uid]}
        if self.stale:  # it may have been spent or withdrawn since
            changes |= {"expiresAt": to_json(min(token.spec.expires_at, self.taken_at)), "reserved": None}
        return changes


def own_finalizers(item: Item) -> list[str]:
    """The new store may have no controller for another's."""
    return [name for name in item.meta.finalizers if name.startswith("hostward.dev/")]


def _readable(item: Item) -> Body:
    """Its body without what cannot be read, which an earlier release stored and today's store would refuse."""
    return manifest_of(item.salvaged) if item.salvaged else item.body


def _without_nulls(fields: Body) -> Body:
    return {name: value for name, value in fields.items() if value is not None}
