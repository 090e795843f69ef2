"""Records the volumes of each container as it starts.

By the time of a clean-up the pods have gone, and nothing else on the host says where they wrote. A container may live
for only a moment, so this uses inotify.
"""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from hostward.agent.examination.volumes import VolumeNotes, volumes_of
from hostward.agent.mounts import read_mounts
from hostward.base.errors import describe
from hostward.base.supervise import wait_for_event

log = logging.getLogger(__name__)

RUNTIMES = {
    Path("/run/containerd/io.containerd.runtime.v2.task/k8s.io"): "config.json",
    Path("/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io"): "config.json",
    Path("/run/containers/storage/overlay-containers"): "userdata/config.json",
}
"""For containerd, the containerd of k3s and RKE2, and CRI-O: the folder of containers, and each one's OCI config."""

_SCAN_SECONDS = 1.0
_RETRY_SECONDS = 0.01
_FAST_RETRY_FOR_SECONDS = 2.0
"""A container's folder appears before its config. For this long, the config is polled at short intervals."""
_IDLE_SECONDS = 60.0
_CLOCK_MARGIN_SECONDS = 2.0


class ContainerWatcher:
    """Watches the container runtimes' folders, and adds each new container's volumes to the notes."""

    def __init__(self, notes: VolumeNotes, runtimes: Mapping[Path, str], is_node: Callable[[], bool]) -> None:
        self._notes = notes
        self._runtimes = runtimes
        self._is_node = is_node
        self._noted: set[Path] = set()
        self._waiting_since: dict[Path, float] = {}
        self._unsaved = ""

    async def run(self) -> None:
        while not (self._is_node() or any(folder.is_dir() for folder in self._runtimes)):
            await asyncio.sleep(_SCAN_SECONDS)
        from hostward.agent.examination.inotify import Inotify  # ctypes would cost an idle host memory

        try:
            inotify = Inotify()
        except OSError as error:
            log.warning("Containers that live under a second may go unnoticed: inotify: %s", describe(error))
            while True:
                await asyncio.sleep(min(self.scan(), _SCAN_SECONDS))
        appeared, loop = asyncio.Event(), asyncio.get_running_loop()

        def on_event() -> None:
            with contextlib.suppress(BlockingIOError):
                inotify.drain()
            appeared.set()

        loop.add_reader(inotify.descriptor, on_event)
        try:
            while True:
                watched = [inotify.watch(folder) for folder in self._runtimes]
                pause = self.scan()
                await wait_for_event(appeared, pause if all(watched) else min(pause, _SCAN_SECONDS))
        finally:
            loop.remove_reader(inotify.descriptor)
            inotify.close()

    def scan(self) -> float:
        """Record the volumes of new containers, and return the seconds until the next scan."""
        configs = {each / name for folder, name in self._runtimes.items() for each in _children(folder)}
        self._noted &= configs
        self._noted |= {config for config in configs - self._noted if self._note(config)}
        now = time.monotonic()
        self._waiting_since = {config: self._waiting_since.get(config, now) for config in configs - self._noted}
        if any(now - since < _FAST_RETRY_FOR_SECONDS for since in self._waiting_since.values()):
            return _RETRY_SECONDS
        return _SCAN_SECONDS if self._waiting_since else _IDLE_SECONDS

    def _note(self, config: Path) -> bool:
        try:
            text, written = config.read_bytes(), config.stat().st_mtime
            volumes = list(volumes_of(text, read_mounts()))
        except (OSError, ValueError):
            return False
        if b"io.kubernetes." not in text:  # Podman keeps its containers beside CRI-O's
            return True
        try:
            for volume in volumes:
                if self._notes.add(volume, written - _CLOCK_MARGIN_SECONDS):
                    log.info("A pod can write to %r", volume.path)
        except OSError as error:
            if describe(error) != self._unsaved:
                self._unsaved = describe(error)
                log.error("Cannot note a pod's volume yet: %s", self._unsaved)
            return False
        return True


def _children(folder: Path) -> list[Path]:
    try:
        return [each for each in folder.iterdir() if each.is_dir()]
    except OSError:
        return []
