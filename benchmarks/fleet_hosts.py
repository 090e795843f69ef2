"""Simulates a fleet. Each host has a key and a connection of its own, and reconnects when an agent would."""

import asyncio
import gc
import secrets
import time
import uuid

import uvloop

from benchmarks.measuring import until_quiet
from hostward.cli.shared.server_process import allow_many_connections
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import ACCESS_SETTING
from tests.support.reconnecting_host import ReconnectingHost
from tests.support.waiting import eventually

TIMEOUT = 900
PARALLEL_HANDSHAKES = 100
"""Real hosts have their own CPUs. With thousands of handshakes at once, this process would finish none in time."""


def _facts(number):
    """Return as many facts as a small server has."""
    address = f"10.{number >> 16}.{number >> 8 & 255}.{number & 255}/8"
    return {
        "hostname": f"host-{number}",
        "agent_version": "0.1.0",
        "os": "Debian GNU/Linux 12 (bookworm)",
        "kernel": "6.1.0-28-amd64",
        "machine_id": secrets.token_hex(16),
        "cpus": 16,
        "cpu_model": "AMD EPYC 7302P 16-Core Processor",
        "memory_bytes": 64 << 30,
        "disks": [pb.Disk(name=f"nvme{each}n1", size_bytes=960 << 30, model="NVMe SSD 960GB") for each in range(2)],
        "nics": [
            pb.Nic(name="eno1", mac=secrets.token_bytes(6).hex(":"), addresses=[address], default_route=True),
            pb.Nic(name="eno2", mac=secrets.token_bytes(6).hex(":")),
        ],
        "smbios": pb.Smbios(uuid=str(uuid.uuid4()), serial=secrets.token_hex(6), vendor="Example", product="R100"),
    }


class FleetHost(ReconnectingHost):
    """A simulated host that reports to its `Fleet`."""

    def __init__(self, fleet, number, token):
        super().__init__([fleet.address], token, fleet.handshake_limit, **_facts(number))
        self._fleet = fleet

    def link_changed(self, online):
        self._fleet.online += 1 if online else -1

    def heard(self, message):
        if message.setting.name == ACCESS_SETTING and message.setting.HasField("document"):
            self._fleet.users_received.setdefault(self, time.perf_counter())


class Fleet:
    """Many simulated hosts, with a count of those that are online."""

    def __init__(self, address, size, token=None, first=0):
        self.address, self.size = address, size
        self.handshake_limit = asyncio.Semaphore(PARALLEL_HANDSHAKES)
        self.online = 0
        self.users_received = {}
        """When each host first got a list of users, since this was cleared."""
        self.hosts = [FleetHost(self, number, token) for number in range(first, first + size)]

    def lift_handshake_limit(self):
        """Let all hosts do their handshakes at once from now on."""
        for _ in self.hosts:
            self.handshake_limit.release()

    async def run(self):
        await asyncio.gather(*(host.run() for host in self.hosts))


def loop_for_hosts():
    """Return an asyncio runner. Use one for a whole benchmark, since gRPC may call back on a closed channel's loop."""
    allow_many_connections()
    gc.set_threshold(10_000)
    return asyncio.Runner(loop_factory=uvloop.new_event_loop)


async def until_idle(hub):
    await eventually(lambda: not hub.children(), TIMEOUT, 1)  # it builds the agent's bundle once
    await until_quiet(hub.process.pid)


async def until_online(fleet):
    await eventually(lambda: fleet.online == fleet.size, TIMEOUT, 0.02)


async def until_available(fleet, hub, total):
    def all_counted():
        return hub.metric("hostward_hosts", phase="Available") == total

    await until_online(fleet)
    await eventually(lambda: asyncio.to_thread(all_counted), TIMEOUT, 0.2)  # the hosts share this loop


async def restart_seconds(fleet, restart):
    """Return the time from the request to stop until every host is admitted again."""
    began = time.perf_counter()
    restarting = asyncio.create_task(asyncio.to_thread(restart))
    await eventually(lambda: fleet.online < fleet.size, TIMEOUT, 0.005)
    await restarting
    await until_online(fleet)
    return time.perf_counter() - began
