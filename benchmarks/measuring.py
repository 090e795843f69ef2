"""Provides what every benchmark shares: results, timers, and readings of CPU, memory and store writes."""

import asyncio
import os
import re
import statistics
import time
from dataclasses import dataclass
from pathlib import Path

from hostward.api.hosts import Host
from hostward.base.supervise import for_each_concurrently

_WRITES = re.compile(
    r'^apiserver_request_total\{(?=.*verb="(?:POST|PUT|PATCH|APPLY|DELETE)")(.*)\} (\S+)$', re.MULTILINE
)


@dataclass(frozen=True)
class Result:
    """One measured figure, with its baseline and target."""

    name: str
    figure: float
    baseline: float
    target: float | None
    """The most that the figure may be, in its own unit."""
    unit: str
    rule: str

    @property
    def met(self):
        return self.target is None or self.figure <= self.target


def timed(work, *arguments):
    began = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - began


def medians(rounds, *contenders):
    """Return each contender's median. They alternate, so that noise hits all alike, after one warm-up round."""
    samples = [[contender() for contender in contenders] for _ in range(rounds + 1)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


async def until_quiet(pid):
    while True:
        before = cpu_seconds(pid)
        await asyncio.sleep(1)
        if cpu_seconds(pid) - before < 0.05:
            return


def peak_megabytes(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024 / 1e6


async def store_writes(client, having=""):
    """Return the API server's count of writes, including refused ones and excluding lease renewals."""
    found = _WRITES.findall((await client.request("GET", "/metrics")).decode())
    return sum(float(count) for labels, count in found if having in labels and 'resource="leases"' not in labels)


async def until_no_writes(client):
    """Wait until five seconds pass with no write."""
    before, now = None, await store_writes(client)
    while now != before:
        await asyncio.sleep(5)
        before, now = now, await store_writes(client)


async def bare_patch_seconds(client, hosts):
    """Return the time of one patch of these Hosts, sixteen at a time. Suspend the hub first."""
    change, merge = {"metadata": {"annotations": {"round": str(time.time())}}}, "application/merge-patch+json"
    paths = [f"{Host.KIND.path()}/{name}" for name in hosts[:500]]
    began = time.perf_counter()
    await for_each_concurrently(lambda path: client.request("PATCH", path, change, content_type=merge), paths)
    return (time.perf_counter() - began) / len(paths)
