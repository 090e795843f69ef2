"""A capability's setting: what the cluster agent is to run, and what it says that it does."""

import contextlib
from collections.abc import Callable

import msgspec
from msgspec.structs import replace

from hostward.api.capabilities import ClusterCapability, Sync, in_force
from hostward.api.clusters import HostwardCluster
from hostward.api.meta import Condition
from hostward.api.names import is_moving, is_paused
from hostward.base.clock import now
from hostward.base.json_text import decode_json
from hostward.base.text import printable, shortened
from hostward.hub.features.capabilities import decide
from hostward.hub.runtime.caches import Context
from hostward.hub.runtime.status import condition
from hostward.kube.conditions import merge_conditions
from hostward.kube.errors import Conflict, NotFound
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb


class CapabilitySource:
    def __init__(self, context: Context, description: wire.Description) -> None:
        self.name = description.setting
        self._context = context
        self._description = description

    def on_change(self, wake: Callable[[str], None]) -> None:
        def changed(old: ClusterCapability | None, new: ClusterCapability | None) -> None:
            if (each := new or old) and each.spec.capability == self._description.name:
                wake(str(each.cluster_key))

        self._context.caches.capabilities.subscribe(changed)

    def open(self, cluster: HostwardCluster) -> "_Channel":
        return _Channel(self._context, self._description)


class _Channel:
    def __init__(self, context: Context, description: wire.Description) -> None:
        self._context = context
        self._description = description
        self._source: ClusterCapability | None = None
        """The resource on which reports are recorded."""
        self._sent = False
        """Whether the last document was made from it."""
        self._report: pb.SettingReport | None = None
        """On the last document that was sent."""
        self._heard_at = now()

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._report, self._heard_at = report if latest else None, now()

    def document(self, cluster: HostwardCluster) -> bytes | None:
        """While the resource is paused, or its configuration is wrong, the agent goes on as it is."""
        name, self._source, self._sent = self._description.name, None, False
        found = in_force(self._context.caches.capabilities_of(cluster.key), name)
        if found and (is_paused(found) or is_moving(found)):
            return None
        if found and found.wanted and decide.fault_in([self._description], name, found.spec.config):
            self._source = found
            return None
        self._source, self._sent, enabled = found, True, bool(found and found.wanted)
        config = found.spec.config if found and enabled else {}
        return msgspec.json.encode(wire.Document(wire.VERSION, enabled, config), order="deterministic")

    async def before_sending(self, cluster: HostwardCluster) -> None:
        self._report = None

    async def record(self, cluster: HostwardCluster) -> None:
        if (found := self._source) is None or (report := self._report) is None:
            return
        error, state = report.error, wire.State()
        try:
            state = decode_json(report.state or b"{}", type=wire.State)
        except ValueError:
            error = error or "The agent's report cannot be read."
        generation, stored = found.metadata.generation, found.status.conditions
        sync = Sync(
            agent_too_old=report.error_code == pb.SettingReport.UNKNOWN_SETTING,
            at=self._heard_at,
            enabled=state.running,
            revision=report.revision,
            generation=generation if self._sent else 0,
            error=printable(shortened(error, 500)),
        )
        said = merge_conditions(
            stored, (_condition(w) for w in state.conditions if w.type != "Ready"), generation, now()
        )
        conditions = {each.type: each for each in stored if each.type == "Ready"} | {each.type: each for each in said}
        in_order = tuple(
            conditions[type_] for type_ in {each.type: 0 for each in stored} | conditions if type_ in conditions
        )
        with contextlib.suppress(Conflict, NotFound):  # that change brings another pass
            await self._context.client.replace_status(found, replace(found.status, sync=sync, conditions=in_order))


def _condition(word: wire.ReportedCondition) -> Condition:
    return condition(word.type, word.holds, word.reason[:64], printable(shortened(word.message, 1000)))
