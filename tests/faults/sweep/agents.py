"""Runs the sweep's agents: a sandboxed host with a stand-in for its kubelet, and a cluster agent."""

import asyncio
import contextlib
import json
import multiprocessing
import os
import shutil
import socket
import stat
import uuid
from pathlib import Path

from hostward.api.meta import Key
from hostward.base.supervise import cancel, until_first
from hostward.cluster.agent import main
from hostward.cluster.capabilities import CAPABILITIES
from hostward.kube.errors import Unreachable
from tests.faults.sweep import interceptor
from tests.faults.sweep.recorder import TEAM
from tests.faults.sweep.relay import Relay

JOINED = "/etc/kubernetes/kubelet.conf"
SIDE_EFFECTS_FILE = "/deeds"
"""A file on each host. Every action that must happen only once appends a line to it."""
STATE = "/var/lib/hostward"

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["tests.faults.sweep.sandbox"])
_SYSTEMCTL = f"""#!/bin/sh
case $1 in
reboot) echo reboot >>{SIDE_EFFECTS_FILE}; kill -USR1 1; sleep 60 ;;
is-active) echo active ;;
esac
"""
_VOLATILE_PATHS = (f"{STATE}/scratch/", f"{STATE}/status.json")


class SandboxHost:
    """A host whose real agent runs in `sandbox`, and asks the sweep before each change."""

    def __init__(self, world, name, token):
        self.world, self.name, self.relay = world, name, Relay(world)
        self.folder = world.worker.folder / name
        shutil.rmtree(self.folder, ignore_errors=True)
        for part in "lower/usr/local/bin", "lower/etc/ssh", f"upper{STATE}", "work", "root":
            (self.folder / part).mkdir(parents=True)
        (self.folder / f"upper{STATE}/token").write_text(token.encode())
        (self.folder / "boot").write_text(str(uuid.uuid4()))
        (self.folder / "lower/usr/local/bin/systemctl").write_text(_SYSTEMCTL)
        (self.folder / "lower/usr/local/bin/systemctl").chmod(0o755)
        shutil.copy(world.worker.host_key, self.folder / "lower/etc/ssh/ssh_host_ed25519_key")

    async def run(self):
        from tests.faults.sweep import sandbox

        channel, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        process = _FORKS.Process(target=sandbox.run, args=(self.folder, self.name, theirs), daemon=True)
        with channel, theirs:
            process.start()
            theirs.close()
            try:
                _, descriptors, *_ = await asyncio.to_thread(socket.recv_fds, channel, 1000, 1)
                assert descriptors, self.log
                await self.relay.listen(socket.socket(fileno=descriptors[0]))
                channel.setblocking(False)
                with contextlib.closing(self.relay):
                    await until_first(self._answer(channel), self._kubelet())
            finally:
                process.kill()
                process.join()

    @property
    def boot(self):
        return (self.folder / "boot").read_text()

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def read(self, path):
        with contextlib.suppress(OSError):
            return Path(f"{self.folder}/upper{path}").read_text()
        return ""

    def files(self):
        """Yield the path, mode and text of every file that differs from a fresh root."""
        top = f"{self.folder}/upper"
        for place, folders, names in os.walk(top):
            for path in (f"{place}/{name}" for name in folders + names):
                with contextlib.suppress(FileNotFoundError):
                    mode = os.lstat(path).st_mode
                    text = Path(path).read_text(errors="replace") if stat.S_ISREG(mode) else ""
                    if not path.removeprefix(top).startswith(_VOLATILE_PATHS):
                        yield path.removeprefix(top), stat.filemode(mode), text

    async def _answer(self, channel):
        loop = asyncio.get_running_loop()
        while asked := await loop.sock_recv(channel, 10_000):
            agent, verb, what = json.loads(asked)
            is_visible_to_hub = verb == "write" and what.startswith(
                (f"{STATE}/tasks/", f"{STATE}/settings/", f"{STATE}/hub")
            )
            dies = not what.startswith(_VOLATILE_PATHS) and await self.world.effect(
                self, verb, what, is_visible_to_hub=is_visible_to_hub
            )
            channel.send(json.dumps([agent, dies]).encode())
        raise AssertionError(f"{self.name} has stopped: {self.log[-2000:]}")

    async def _kubelet(self):
        """Stand in for the kubelet: register the Node once for each install, and report each boot."""
        reported = None
        while True:
            boot = self.boot
            if not self.read(JOINED):
                reported = None
            elif boot and boot != reported:
                info = {"bootID": boot, "kubeletVersion": "v1.33.4"}
                status = {"nodeInfo": info, "conditions": [{"type": "Ready", "status": "True"}]}
                if reported:
                    await self.world.change("Node", self.name, "/status", status=status)
                else:
                    await self.world.create("Node", self.name, status=status)
                reported = boot
            await asyncio.sleep(0.05)


class ClusterAgent:
    """A real cluster agent in this process. Its effects are its writes to its Secret."""

    name = "edge"
    log = ""

    def __init__(self, world):
        self.world, self.relay = world, Relay(world)
        self.listener = socket.create_server(("127.0.0.1", 0))
        self._died = asyncio.Event()

    async def run(self):
        options = main.Options(self.world.client.access, Key(TEAM, "agent"), None, "127.0.0.1", 0, {})
        await self.relay.listen(self.listener)
        with contextlib.closing(self.relay):
            while True:
                self._died.clear()
                serving = interceptor.start_as(self, main.serve(options, CAPABILITIES, asyncio.Event().wait))
                try:
                    await until_first(self._died.wait(), asyncio.wait([serving]))
                    assert not serving.done(), serving.exception()
                finally:
                    await cancel(serving)

    def files(self):
        return ()

    async def exchange(self, transport, request):
        if request.method != "GET" and await self.world.effect(self, "write", "its Secret", is_visible_to_hub=True):
            self._died.set()
        if self._died.is_set():
            await asyncio.sleep(60)
            raise Unreachable("This agent is dead.")
        async with interceptor.pieces(transport, request) as pieces:
            async for piece in pieces:
                yield piece
