"""Runs the lab's hub. The lab drives the hub only through the `hostward` command, as a user would."""

import json
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hostward.base.files import write_atomic
from hostward.lab import network
from hostward.lab.processes import run, wait_for
from hostward.lab.record import Folder
from hostward.lab.service import Service, is_http_ok, no_proxy_prefix, tools_cgroup


@dataclass(frozen=True)
class Hub:
    """The hub of one lab."""

    folder: Folder
    cache: Path

    @property
    def service(self) -> Service:
        return Service(self.folder, "hub")

    def start(self) -> None:
        """Start the hub unless it runs, and return when it is ready."""
        record = self.folder.load()
        data = self.folder.path / "hub"
        started = self.service.start(
            [*self._hostward(), *self._hub_arguments(record.ports.health, f"--data-dir={data}")]
        )
        wait_for(self.is_ready, f"the hub is not ready. See {self.service.log}.", *started, timeout=180)
        write_atomic(self.folder.kubeconfig, (data / "kubeconfig").read_bytes(), owner=record.owner)

    def start_replica(self, name: str, announce: Callable[[list[str]], None]) -> Service:
        """Start another hub on this one's store. It advertises the same address, but listens only on loopback."""
        record, service = self.folder.load(), Service(self.folder, f"hub-{name}")
        health = network.free_ports(record.address).health
        words = self._hub_arguments(
            health, f"--kubeconfig={self.folder.kubeconfig.name}", f"--replica={name}", "--bind=127.0.0.1"
        )
        announce(words)
        started = service.start([*self._hostward(), *words], self.folder.path)
        wait_for(
            lambda: is_http_ok("127.0.0.1", health, "/readyz"), f"{name} is not ready. See {service.log}.", *started
        )
        return service

    def is_ready(self) -> bool:
        return is_http_ok("127.0.0.1", self.folder.load().ports.health, "/readyz")

    def command(self, *words: str) -> list[str]:
        """Return the command line that runs `hostward WORDS` against this hub."""
        return [*self._hostward(), *words, "--kubeconfig", str(self.folder.kubeconfig)]

    def run(self, *words: str) -> str:
        """Run `hostward WORDS` against this hub, and return its output."""
        what = " ".join(["hostward", *words[:2]])
        return run(self.command(*words), inside=tools_cgroup(self.folder.load()), what=what)

    def read(self, *words: str) -> Any:
        """Run `hostward WORDS -o json` against this hub, and return the parsed output."""
        return json.loads(self.run(*words, "-o", "json"))

    def _hub_arguments(self, health_port: int, *flags: str) -> list[str]:
        record = self.folder.load()
        ports = (f"--link-port={record.ports.link}", f"--web-port={record.ports.web}", f"--health-port={health_port}")
        return ["hub", *flags, f"--advertise={record.address}", *ports]

    def _hostward(self) -> list[str]:
        # With a state folder of its own, this hub does not become the one that the user's commands find by default.
        places = [f"XDG_CACHE_HOME={self.cache.parent}", f"XDG_STATE_HOME={self.folder.path / 'state'}"]
        return [*no_proxy_prefix(self.folder.load()), *places, sys.executable, "-m", "hostward"]
