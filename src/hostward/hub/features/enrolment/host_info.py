"""Sends the `host` setting: a host's name, labels, team, pool and machine, for people and scripts on the host."""

from collections.abc import Callable

import msgspec

from hostward.api.host_reasons import HostEvent
from hostward.api.hosts import Host
from hostward.base.text import printable, shortened
from hostward.kube.events import Recorder
from hostward.wire import host_info
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import HOST_SETTING


class HostInfoSource:
    """The source of the `host` setting."""

    name = HOST_SETTING

    def __init__(self, events: Recorder) -> None:
        self._events = events

    def on_change(self, wake: Callable[[str], None]) -> None:
        """Do nothing. The setting follows from the Host alone, whose changes wake the connection anyway."""

    def open(self, host: Host) -> "_Channel":
        return _Channel(self._events)


class _Channel:
    def __init__(self, events: Recorder) -> None:
        self._events = events
        self._error = ""

    def hear(self, report: pb.SettingReport, *, latest: bool) -> None:
        self._error = printable(shortened(report.error, 512))

    def document(self, host: Host) -> bytes:
        pool, machine = host.spec.pool, host.spec.machine
        info = host_info.HostInfo(
            name=host.name,
            labels=host.metadata.labels,
            team=pool.namespace if pool else "",
            pool=pool.name if pool else "",
            machine=machine.name if machine else "",
        )
        return msgspec.json.encode(info, order="deterministic")

    async def before_sending(self, host: Host) -> None:
        """Do nothing. The setting holds nothing that the host may not know."""

    async def record(self, host: Host) -> None:
        if self._error:
            self._events.warning(host, HostEvent.SETTING_FAILED, f"{HOST_SETTING}: {self._error}")
            self._error = ""
