"""A copy of the cluster's pods, namespaces and policies, kept current by list and watch.

The three kinds are kept consistent. If one watch fails, all stop, and the copy stays as it is until all three have
been listed again. So a new pod is never judged by policies from before an outage.
"""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from typing import Any, NoReturn

import msgspec

from hostward.base.backoff import Backoff
from hostward.base.errors import describe
from hostward.base.json_text import decode_json
from hostward.enforcer.api_client import ApiClient, ApiFailure
from hostward.enforcer.objects import Cluster, Namespace, Pod, Policy
from hostward.wire.network_policy import Reason, Status

_PATHS: dict[type[Pod | Namespace | Policy], str] = {
    Pod: "/api/v1/pods",
    Namespace: "/api/v1/namespaces",
    Policy: "/apis/networking.k8s.io/v1/networkpolicies",  # listed last, so that it is no older than the pods
}
_RETRY = Backoff(0.1, 3, jitter=0.3)
_RESET_BACKOFF_AFTER = 30
_WATCH_SECONDS = (240, 360)


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str


class _Versioned(msgspec.Struct):
    metadata: _Version


class _HistoryLost(Exception):
    """The server cannot continue a watch. This is normal, and a new list follows."""


class ClusterCache:
    """The copy of the cluster. One thread calls `run`, and another takes snapshots."""

    def __init__(self, connect: Callable[[], ApiClient]) -> None:
        self.changed = threading.Event()
        """Set after each change of a field that matters. The reader clears it."""
        self.problem: Status | None = Status(Reason.STARTING, "The enforcer is reading the cluster's policies.")
        """Why the copy is not being kept current."""
        self._connect = connect
        self._lock = threading.Lock()
        self._objects: dict[type, dict[tuple[str, str], Any]] = {}

    def snapshot(self) -> Cluster | None:
        """Return the cluster as it is now, or None until the first lists have arrived."""
        with self._lock:
            if not self._objects:
                return None
            return Cluster(*(list(self._objects[kind].values()) for kind in (Pod, Namespace, Policy)))

    def run(self) -> NoReturn:
        """Keep the copy current, through any failure of the server."""
        failures = 0
        while True:
            began = time.monotonic()
            try:
                self._list_and_watch(self._connect())
            except _HistoryLost:
                pass
            except ApiFailure as failure:
                self.problem = Status(failure.reason, str(failure))
            except (OSError, ValueError) as error:
                self.problem = Status(Reason.FAILED, f"The enforcer cannot read the cluster: {describe(error)}.")
            awaits_login = self.problem is not None and self.problem.reason is Reason.STARTING
            failures = 1 if awaits_login or time.monotonic() - began > _RESET_BACKOFF_AFTER else failures + 1
            time.sleep(_RETRY.delay(failures))

    def _list_and_watch(self, client: ApiClient) -> None:
        listed: dict[type, dict[tuple[str, str], Any]] = {kind: {} for kind in _PATHS}
        versions = {}
        for kind, path in _PATHS.items():
            for page in client.pages(path):
                objects = (decode_json(item, type=kind) for item in page.items or ())
                listed[kind].update((_key_of(each), each) for each in objects)
                versions[kind] = page.metadata.resource_version
        with self._lock:
            self._objects = listed
        self.changed.set()
        self.problem = None
        with ThreadPoolExecutor(len(_PATHS)) as pool:
            watches = [pool.submit(self._watch, client, kind, version) for kind, version in versions.items()]
            ended, _ = wait(watches, return_when=FIRST_COMPLETED)
            client.close()
        ended.pop().result()

    def _watch(self, client: ApiClient, kind: type[Pod | Namespace | Policy], version: str) -> NoReturn:
        while True:
            began = time.monotonic()
            for event in client.watch(_PATHS[kind], version, random.randint(*_WATCH_SECONDS)):
                if event.type == "ERROR":
                    raise _HistoryLost
                version = decode_json(event.object, type=_Versioned).metadata.resource_version
                if event.type != "BOOKMARK":
                    self._store(decode_json(event.object, type=kind), is_deleted=event.type == "DELETED")
            if time.monotonic() - began < 1:
                raise _HistoryLost

    def _store(self, new: Pod | Namespace | Policy, *, is_deleted: bool) -> None:
        with self._lock:
            objects, key = self._objects[type(new)], _key_of(new)
            if is_deleted:
                objects.pop(key, None)
            elif objects.get(key) == new:
                return
            else:
                objects[key] = new
        self.changed.set()


def _key_of(obj: Pod | Namespace | Policy) -> tuple[str, str]:
    return obj.metadata.namespace, obj.metadata.name
