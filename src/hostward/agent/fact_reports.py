"""Sends the host's facts and its clock to the hub, at connection and when they change."""

import asyncio
import time
from pathlib import Path

from hostward.agent import facts, nics
from hostward.agent.examination import findings
from hostward.agent.examination.volumes import VolumeNotes
from hostward.agent.logind import Logind
from hostward.agent.record import Record
from hostward.agent.state import StateDir
from hostward.base.supervise import until_first, wait_for_event
from hostward.link.connection import Connection
from hostward.wire import link_pb2 as pb
from hostward.wire.examination import VOLUME_NOTES
from hostward.wire.protocol import FOOTPRINT_LIMIT, LISTED_LIMIT, VIRTUAL_IP_CONFIG

_FACTS_INTERVAL = 60.0
_CLOCK_JUMP = 10.0


class FactReports:
    """Gathers the host's facts, and remembers what was last sent."""

    def __init__(self, state: StateDir, record: Record, host_changed: asyncio.Event) -> None:
        self.skewed = False
        self._state = state
        self._notes = VolumeNotes(Path(VOLUME_NOTES))
        self._record = record
        self._host_changed = host_changed
        self._logind = Logind()
        self._sent_facts = pb.Facts()
        self._sent_clock = 0.0
        self._had_node = False
        self._addresses: set[str] = set()

    def for_proof(self, *, enrols: bool) -> pb.Facts:
        """Return the facts for a new connection's proof."""
        findings.note_older_data(self._notes, enrols=enrols)
        return self._stamp(self._facts())

    async def send_updates(self, connection: Connection) -> None:
        """Send the facts whenever they change or the clock is set.

        While the host's clock differs from the hub's, they are also sent every minute, in case the hub's clock gets
        corrected.
        """
        while True:
            await until_first(wait_for_event(self._host_changed, _FACTS_INTERVAL), self._until_outdated())
            fresh = self._facts()
            if fresh != self._sent_facts or self.skewed or self._clock_jumped():
                await connection.send(pb.AgentMessage(facts=self._stamp(fresh)))

    async def _until_outdated(self) -> None:
        while not (self._clock_jumped() or self._node_came_or_went() or _watched_addresses() != self._addresses):
            await asyncio.sleep(2)

    def _node_came_or_went(self) -> bool:
        """Return whether a node that Hostward did not install has appeared or gone.

        The hub must hear of that at once.
        """
        if self._record.entries:
            return False
        return not findings.node_signs() if self._had_node else bool(findings.node_keys())

    def _clock_jumped(self) -> bool:
        return abs(time.time() - time.monotonic() - self._sent_clock) > _CLOCK_JUMP

    def _facts(self) -> pb.Facts:
        self._addresses = _watched_addresses()
        found = facts.gather()
        found.logind.CopyFrom(self._logind.facts())
        found.footprint.extend(self._record.footprint()[:FOOTPRINT_LIMIT])
        found.record = self._record.name or ""
        found.findings.CopyFrom(findings.gather(self._notes))
        found.findings.SetInParent()
        self._had_node = bool(found.findings.node)
        damaged = [*filter(Path.exists, self._record.damaged_files), *self._state.damaged_files()]
        found.damaged_files.extend(map(str, damaged[:LISTED_LIMIT]))
        return found

    def _stamp(self, found: pb.Facts) -> pb.Facts:
        """Remember the facts as sent, and return a copy with the current time."""
        self._sent_facts, self._sent_clock = found, time.time() - time.monotonic()
        stamped = pb.Facts(unix_time=int(time.time()))
        stamped.MergeFrom(found)
        return stamped


def _watched_addresses() -> set[str]:
    """Return the host's addresses if it may hold a virtual IP, whose moves the hub must hear of at once."""
    return nics.all_addresses() if Path(VIRTUAL_IP_CONFIG).exists() else set()
