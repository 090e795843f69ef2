"""Calls the maintenance API of the store's etcd, through its JSON gateway on the socket in the data folder."""

import contextlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Any

import aiohttp
from prometheus_client.parser import text_string_to_metric_families

from hostward.base.errors import HostwardError, describe
from hostward.install.store.commands import CLIENT_SOCKET
from hostward.install.store.folder import DataFolder

_QUOTA_METRIC = "etcd_server_quota_backend_bytes"
_QUERY_TIMEOUT = aiohttp.ClientTimeout(total=10)
_MAINTENANCE_TIMEOUT = aiohttp.ClientTimeout(total=1800)


class EtcdError(HostwardError):
    """etcd did not answer, or refused."""


@dataclass(frozen=True)
class Usage:
    """How large etcd's database is, compared with its quota."""

    size: int
    """The size of the database file in bytes, which is what counts against the quota."""
    in_use: int
    """What the file would shrink to if it were defragmented."""
    quota: int
    revision: int
    alarmed: bool
    """Whether etcd has reached its quota. It then refuses writes, also after a restart, until it is disarmed."""


class EtcdApi:
    """A client for etcd's status, compaction, defragmentation and alarms."""

    def __init__(self, session: aiohttp.ClientSession) -> None:
        self._session = session
        self._quota, self._term = 0, ""

    async def usage(self) -> Usage:
        """Return the database's size. Alarms are read from the status, because listing them writes to etcd's log."""
        status = await self._call("maintenance/status")
        if status.get("raftTerm") != self._term or not self._quota:  # each start of etcd begins a new term
            self._quota, self._term = await self._read_quota(), status.get("raftTerm", "")
        size = int(status.get("dbSize", 0))
        return Usage(
            size=size,
            in_use=int(status.get("dbSizeInUse", size)),
            quota=self._quota,
            revision=int(status["header"]["revision"]),
            alarmed=any("NOSPACE" in error for error in status.get("errors", ())),
        )

    async def compact(self, revision: int) -> None:
        """Drop the history before a revision, and return once its pages are free."""
        try:
            await self._call("kv/compaction", _MAINTENANCE_TIMEOUT, revision=revision, physical=True)
        except EtcdError as error:
            if "has been compacted" not in str(error):
                raise

    async def defragment(self) -> None:
        await self._call("maintenance/defragment", _MAINTENANCE_TIMEOUT)

    async def disarm(self) -> None:
        """Lift the alarm of the quota, and no other."""
        for alarm in (await self._call("maintenance/alarm", action="GET")).get("alarms", ()):
            if alarm.get("alarm") == "NOSPACE":
                await self._call("maintenance/alarm", action="DEACTIVATE", **alarm)

    async def _read_quota(self) -> int:
        """Read the quota from etcd's metrics, since a wrapper in --bin-dir may have changed the hub's flag."""
        async with self._request("GET", "metrics", _QUERY_TIMEOUT) as response:
            lines = [line for line in (await response.text()).splitlines() if line.startswith(_QUOTA_METRIC)]
        for family in text_string_to_metric_families("\n".join(lines)):
            for sample in family.samples:
                if sample.value > 0:
                    return int(sample.value)
        raise EtcdError("etcd does not tell its quota.")

    async def _call(self, path: str, timeout: aiohttp.ClientTimeout = _QUERY_TIMEOUT, **body: object) -> dict[str, Any]:
        async with self._request("POST", f"v3/{path}", timeout, body) as response:
            answer: dict[str, Any] = await response.json()
            return answer

    @contextlib.asynccontextmanager
    async def _request(
        self, method: str, path: str, timeout: aiohttp.ClientTimeout, body: object = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._session.request(method, f"http://localhost/{path}", json=body, timeout=timeout) as answer:
                if not answer.ok:
                    raise EtcdError(f"etcd refused {path}: {(await answer.text())[:300]}")
                yield answer
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise EtcdError(f"etcd did not answer {path}: {describe(error)}") from error


@contextlib.asynccontextmanager
async def etcd_api(folder: DataFolder) -> AsyncIterator[EtcdApi]:
    """Provide a client for the etcd of a data folder.

    The socket is reached through a descriptor of its folder, since its full path may exceed the limit of 107 bytes.
    """
    run = os.open(folder.run, os.O_PATH | os.O_DIRECTORY)
    try:
        connector = aiohttp.UnixConnector(f"/proc/self/fd/{run}/{CLIENT_SOCKET}", force_close=True)
        async with aiohttp.ClientSession(connector=connector) as session:
            yield EtcdApi(session)
    finally:
        os.close(run)
