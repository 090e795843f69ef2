"""Tracks which connection speaks for each host or cluster, across the hub's replicas.

A replica wins `status.link` by compare-and-swap, so only one connection counts. Nothing is written while nothing
changes.
"""

import abc
import asyncio
import contextlib
import logging
import time
import weakref
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from hostward.api.clusters import HostwardCluster
from hostward.api.hosts import Host
from hostward.api.links import Link
from hostward.api.meta import Key, Model
from hostward.hub.gateway.protocols import AgentRefused
from hostward.hub.gateway.replicas import Replicas
from hostward.hub.gateway.session import PING_TIMEOUT, R, Session
from hostward.kube.cache import Index
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.controller import Controller
from hostward.kube.errors import Conflict, NotFound
from hostward.kube.informer import Informer
from hostward.wire import link_pb2 as pb

log = logging.getLogger(__name__)
S = TypeVar("S", bound=Session[Any])

GRACE = 15.0
"""Seconds from the end of a connection until its subject counts as offline."""
START_GRACE = 90.0
"""The same from when this replica begins to admit agents. It outlasts an agent's longest wait between two tries."""


def _replica_of(subject: Host | HostwardCluster) -> list[str]:
    return [subject.status.link.replica] if subject.status.link else []


HOSTS_BY_REPLICA = Index(Host, _replica_of)
CLUSTERS_BY_REPLICA = Index(HostwardCluster, _replica_of)


class LinkTracker(abc.ABC, Generic[R, S]):
    """Keeps `status.link` true for one kind of subject: hosts or clusters."""

    def __init__(
        self, name: str, client: Client, subjects: Informer[R], by_replica: Index[R, str], replicas: Replicas
    ) -> None:
        self._by_replica: Index[R, str] = by_replica
        self._client = client
        self._subjects: Informer[R] = subjects
        self._replicas = replicas
        self._open_since: float | None = None
        self._left_at: dict[Key, float] = {}
        self._locks: weakref.WeakValueDictionary[Key, asyncio.Lock] = weakref.WeakValueDictionary()
        self.sessions: dict[str, S] = {}
        self.controller = Controller(name, self._reconcile, workers=16)
        self.controller.watch(subjects, lambda each: [each.key] if each.status.link else [])
        subjects.register_index(by_replica)
        subjects.subscribe(self._on_subject_change)
        replicas.on_death(self._replica_died)

    @abc.abstractmethod
    def _refusal_for(self, session: S, subject: R, *, gone: bool) -> AgentRefused | None:
        """Give the refusal that ends the session, if it may no longer speak for the subject."""

    @abc.abstractmethod
    def _is_withdrawn(self, subject: R) -> bool:
        """Whether no agent could connect for the subject, so that there is no use in waiting for one."""

    @abc.abstractmethod
    def _reported_fields(self, session: S) -> dict[str, object]:
        """Give the fields of the status, other than the link, that come from the connection."""

    @abc.abstractmethod
    async def _refuse_clone(self, session: S) -> AgentRefused:
        """Give the refusal for a session whose key is in use by another live connection."""

    def _link_of(self, subject: R) -> Link | None:
        return subject.status.link

    def open(self) -> None:
        """Begin to admit agents. An agent's absence counts only from now on."""
        self._open_since = time.monotonic()
        self._left_at.clear()

    def close(self) -> None:
        """Disconnect every agent, so that it dials another replica. No agent is marked offline for that."""
        self._open_since = None
        for session in self.sessions.values():
            session.cut(_replica_closed())

    def check_open(self) -> None:
        """Raise unless this replica admits agents."""
        if self._open_since is None:
            raise _replica_closed()

    async def enter(self, session: S) -> None:
        """Make a session its subject's connection, unless another connection with its key still answers."""
        key = session.subject.key
        async with self._lock(key):
            if await self._answers_here(key) or await self._answers_elsewhere(session):
                raise await self._refuse_clone(session)
            await self._take_over(session)
            self.check_open()
            self.sessions[str(key)] = session
        if cached := self._subjects.get(key.name, key.namespace):  # it may have been revoked meanwhile
            self._on_subject_change(None, cached)

    def leave(self, session: S) -> None:
        """End a session. Its subject is marked offline after the grace period."""
        key = session.subject.key
        session.cut(ConnectionError())
        if self.sessions.get(str(key), session) is session:
            self.sessions.pop(str(key), None)
            self._left_at[key] = time.monotonic()
            self.controller.enqueue(key)

    def wake(self, name: str) -> None:
        """Have the session of the subject with this key brought up to date, if this replica has it."""
        if session := self.sessions.get(name):
            session.woken.set()

    async def record(self, session: S, *, taking_over: bool = False) -> None:
        """Store the session's link and what it reports, if its subject does not show them."""

        async def attempt() -> None:
            known = session.subject
            live = await self._client.get(self._subjects.cls, known.name, known.namespace)
            await self._save(session, live, taking_over)

        if session.subject.status != self._status_with(session.subject, session):
            await retry_on_conflict(attempt)

    async def _take_over(self, session: S) -> None:
        if session.subject.status.link is None:  # there is a link to write, and that checks the version without a read
            with contextlib.suppress(Conflict, NotFound):
                return await self._save(session, session.subject, taking_over=True)
        return await self.record(session, taking_over=True)

    async def _save(self, session: S, live: R | None, taking_over: bool) -> None:
        known = session.subject
        gone = live is None or live.metadata.uid != known.metadata.uid
        current = known if gone or live is None else live
        if refusal := self._refusal_for(session, current, gone=gone):
            raise refusal
        assert live is not None
        link = live.status.link
        if link and link.replica != self._replicas.own and not (taking_over and _may_replace(session, link)):
            raise AgentRefused(pb.Refusal.BUSY, "This agent has connected to another replica since.")
        saved = await self._client.replace_status(live, self._status_with(live, session))
        if taking_over:  # later the cache keeps it current, and may be ahead of this answer
            session.subject, session.written_over = saved, live.metadata.resource_version

    def _status_with(self, subject: R, session: S) -> Model:
        link = Link(replica=self._replicas.own, boot_id=session.boot_id, instance=session.instance)
        stored = subject.status
        if stored.link and replace(stored.link, contender="") == link:
            link = stored.link
        return replace(stored, link=link, **self._reported_fields(session))

    def _on_subject_change(self, old: R | None, new: R | None) -> None:
        subject = new or old
        session = self.sessions.get(str(subject.key)) if subject else None
        if not (subject and session and subject.metadata.uid == session.subject.metadata.uid):
            return
        if refusal := self._refusal_for(session, subject, gone=new is None or new.deleting):
            session.cut(refusal)
        elif subject.metadata.resource_version != session.written_over:
            session.subject = subject
            session.woken.set()

    def _lock(self, key: Key) -> asyncio.Lock:
        return self._locks.setdefault(key, asyncio.Lock())

    async def _answers_here(self, key: Key) -> bool:
        """Ping the subject's connection to this replica, and drop the connection if it is dead."""
        session = self.sessions.get(str(key))
        if session and not await session.answers():
            self.leave(session)
        return str(key) in self.sessions

    async def _answers_elsewhere(self, session: S) -> bool:
        """Ask the replica that has the link, through the store. No answer means that the replica is gone."""
        subject, link = session.subject, session.subject.status.link
        if not link or link.replica == self._replicas.own or link.instance == session.instance:
            return False
        subject = await self._client.patch(subject, {"status": {"link": {"contender": session.instance}}}, status=True)
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(2 * PING_TIMEOUT):
                while subject.status.link and subject.status.link.contender:
                    await asyncio.sleep(0.25)
                    subject = await self._client.get(self._subjects.cls, subject.name, subject.namespace) or subject
                return subject.status.link is not None
        return False

    def _replica_died(self, replica: str) -> None:
        for subject in self._subjects.lookup(self._by_replica, replica):
            self.controller.enqueue(subject.key)

    async def _reconcile(self, key: Key) -> float | None:
        """Answer another replica's question, or remove a link that has no connection behind it."""
        subject = self._subjects.get(key.name, key.namespace)
        link = self._link_of(subject) if subject else None
        if not (subject and link and link.replica == self._replicas.own):
            self._left_at.pop(key, None)
            if subject and link and self._replicas.is_dead(link.replica):
                await self._client.patch(subject, {"status": {"link": None}}, status=True)
            return None
        async with self._lock(key):
            if link.contender:
                answer = {"contender": None} if await self._answers_here(key) else None
                await self._client.patch(subject, {"status": {"link": answer}}, status=True)
            elif str(key) not in self.sessions:
                if (wait := self._grace_left(key)) > 0 and not self._is_withdrawn(subject):
                    return wait
                await self._client.patch(subject, {"status": {"link": None}}, status=True)
                log.info("%s %s is offline", subject.KIND.name, key)
        return None

    def _grace_left(self, key: Key) -> float:
        if self._open_since is None:
            return START_GRACE
        left_at = self._left_at.get(key)
        deadline = self._open_since + START_GRACE if left_at is None else left_at + GRACE
        return deadline - time.monotonic()


def _replica_closed() -> AgentRefused:
    return AgentRefused(
        pb.Refusal.BUSY, "This replica of the hub cannot reach its store, so another must serve this agent."
    )


def _may_replace(session: Session[Any], link: Link) -> bool:
    """Whether the session may take a stored link over.

    The link must be of the same agent process, or be the link that was asked and did not answer.
    """
    asked = session.subject.status.link
    return link.instance == session.instance or (
        asked is not None and (asked.replica, asked.instance) == (link.replica, link.instance)
    )
