"""The setting of one capability, which tells a cluster agent what to run, and records what the agent reports."""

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
    """Makes one capability's setting from the ClusterCapability that is in force in each cluster."""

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
        self._resource: ClusterCapability | None = None
        """The resource on which reports are recorded."""
        self._is_sent_from_resource = False
        """Whether the last document was made from that resource."""
        self._report: pb.SettingReport | None = None
        """The agent's report on the last document that was sent."""
        self._heard_at = now()

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._report = report if latest else None
        self._heard_at = now()

    def document(self, cluster: HostwardCluster) -> bytes | None:
        """Give the agent's document.

        While the resource is paused or invalid, give None, so the agent goes on as it is.
        """
        name = self._description.name
        self._resource = None
        self._is_sent_from_resource = False
        found = in_force(self._context.caches.capabilities_of(cluster.key), name)
        if found and (is_paused(found) or is_moving(found)):
            return None
        if found and found.wanted and decide.config_error([self._description], name, found.spec.config):
            self._resource = found
            return None
        self._resource = found
        self._is_sent_from_resource = True
        enabled = bool(found and found.wanted)
        config = found.spec.config if found and enabled else {}
        return msgspec.json.encode(wire.Document(wire.VERSION, enabled, config), order="deterministic")

    async def before_sending(self, cluster: HostwardCluster) -> None:
        self._report = None

    async def record(self, cluster: HostwardCluster) -> None:
        found, report = self._resource, self._report
        if found is None or report is None:
            return
        error = report.error
        state = wire.State()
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
            generation=generation if self._is_sent_from_resource else 0,
            error=printable(shortened(error, 500)),
        )
        reported_conditions = merge_conditions(
            stored, (_condition(w) for w in state.conditions if w.type != "Ready"), generation, now()
        )
        conditions = {each.type: each for each in stored if each.type == "Ready"} | {
            each.type: each for each in reported_conditions
        }
        types = dict.fromkeys([*(each.type for each in stored), *conditions])  # the stored order stays
        in_order = tuple(conditions[type_] for type_ in types if type_ in conditions)
        with contextlib.suppress(Conflict, NotFound):  # that change brings another pass
            await self._context.client.replace_status(found, replace(found.status, sync=sync, conditions=in_order))


def _condition(reported: wire.ReportedCondition) -> Condition:
    return condition(reported.type, reported.holds, reported.reason[:64], printable(shortened(reported.message, 1000)))
