"""Runs a real embedded store, for tests that are not themselves about the store."""

import asyncio
import concurrent.futures
import contextlib
import os
import signal
import ssl
import threading
import time
import urllib.request
from pathlib import Path

from hostward.install.programs import control_plane
from hostward.install.store import embedded_store
from tests.support.processes import child_pids

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hostward"


def program_pid(store, name):
    """Return the process id of an embedded store's `etcd` or `kube-apiserver`, or None while it is restarting."""
    for pid in child_pids(os.getpid()):
        with contextlib.suppress(OSError):
            is_of_store = Path(f"/proc/{pid}/cwd").samefile(store.folder.run)
            if is_of_store and Path(f"/proc/{pid}/comm").read_text().strip() == name:
                return pid
    return None


class RunningStore:
    """A store that runs in a background thread."""

    def __init__(self, store):
        self._store = store
        self.url = store.url
        self.kubeconfig = store.kubeconfig
        self.hub_kubeconfig = store.hub_kubeconfig

    @property
    def api_server_pid(self):
        return program_pid(self._store, "kube-apiserver")

    @property
    def etcd_pid(self):
        return program_pid(self._store, "etcd")

    def restart_api_server(self, timeout=60.0):
        """Kill the API server, and return when the next one is ready."""
        killed = self.api_server_pid
        os.kill(killed, signal.SIGKILL)
        deadline = time.monotonic() + timeout
        while self.api_server_pid in (killed, None) or not self._ready():
            assert time.monotonic() < deadline, f"the API server is not back after {timeout} s"
            time.sleep(0.05)

    def _ready(self):
        context = ssl.create_default_context(cafile=self.kubeconfig.parent / "pki/ca.crt")
        direct = urllib.request.ProxyHandler({})
        opener = urllib.request.build_opener(direct, urllib.request.HTTPSHandler(context=context))
        try:
            with opener.open(f"{self.url}/readyz", timeout=5):
                return True
        except OSError:
            return False


@contextlib.contextmanager
def start_store(path):
    """Run a store in a thread of its own, so that it can outlive the event loop of any one test."""
    started = concurrent.futures.Future()
    finished = concurrent.futures.Future()

    async def serve():
        async with embedded_store(Path(path), await control_plane(CACHE)) as store:
            started.set_result(store)
            await asyncio.wrap_future(finished)

    def run():
        try:
            asyncio.run(serve())
        except BaseException as error:
            if started.done():
                raise
            started.set_exception(error)

    thread = threading.Thread(target=run, name="store", daemon=True)
    thread.start()
    try:
        yield RunningStore(started.result())
    finally:
        finished.set_result(None)
        thread.join()
