"""Runs a store whose API server keeps its data in three etcd members on loopback, each of which can be killed."""

import asyncio
import contextlib
import dataclasses
import json
import subprocess
import urllib.request
from unittest import mock

from hostward.install.parent_death import with_parent_death_signal
from hostward.install.programs import control_plane
from hostward.install.store import commands
from tests.support.hub import free_port
from tests.support.store import CACHE, start_store

MEMBERS = range(3)


class EtcdCluster:
    """Three etcd members, numbered 0 to 2."""

    def __init__(self, folder):
        self._folder, self._bin = folder, asyncio.run(control_plane(CACHE))
        self.urls, self._peers = ([f"http://127.0.0.1:{free_port()}" for _ in MEMBERS] for _ in range(2))
        self._running = {}

    def start(self):
        """Start each member that is not running."""
        for number in set(MEMBERS) - set(self._running):
            flags = {
                "name": f"m{number}",
                "data-dir": self._folder / f"m{number}",
                **dict.fromkeys(("listen-client-urls", "advertise-client-urls"), self.urls[number]),
                **dict.fromkeys(("listen-peer-urls", "initial-advertise-peer-urls"), self._peers[number]),
                "initial-cluster": ",".join(f"m{each}={self._peers[each]}" for each in MEMBERS),
            }
            command = [str(self._bin / "etcd"), *(f"--{name}={value}" for name, value in flags.items())]
            with (self._folder / f"m{number}.log").open("a") as log:
                self._running[number] = subprocess.Popen(
                    with_parent_death_signal(command, {}, inherit=False), stdout=log, stderr=log
                )

    def kill(self, *numbers):
        """Kill these members, or all of them if none is named."""
        for number in numbers or list(self._running):
            member = self._running.pop(number)
            member.kill()
            member.wait()

    def leader(self):
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))

        def leads(url):
            with direct.open(f"{url}/v3/maintenance/status", b"{}", timeout=60) as response:
                status = json.load(response)
            return status["header"]["member_id"] == status.get("leader")

        (url,) = filter(leads, self.urls)
        return self.urls.index(url)


@contextlib.contextmanager
def store_on_etcd_cluster(folder):
    """Provide the store and its `EtcdCluster`. The embedded store's own etcd runs, and is not used."""
    members, usual = EtcdCluster(folder), commands.api_server

    def api_server(*arguments):
        command = usual(*arguments)
        words = [word for word in command.arguments if not word.startswith("--etcd-servers=")]
        return dataclasses.replace(command, arguments=[*words, f"--etcd-servers={','.join(members.urls)}"])

    members.start()
    try:
        with mock.patch.object(commands, "api_server", api_server), start_store(folder / "store") as store:
            yield store, members
    finally:
        members.kill()
