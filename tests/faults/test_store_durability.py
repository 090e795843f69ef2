"""A write that the embedded store has acknowledged survives `kill -9`, also while its disk is slow."""

import asyncio
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from hostward.api.core import ConfigMap
from hostward.api.meta import ObjectMeta
from hostward.install.programs import control_plane, fetch
from hostward.install.store import embedded_store
from hostward.install.store.folder import DataFolder
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from tests.support import earlier_release
from tests.support.standalone_etcd import standalone_etcd
from tests.support.store import CACHE, program_pid
from tests.support.waiting import eventually

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="strace needs root to attach to a running program")

LOG_SECONDS = 1.5


@contextlib.asynccontextmanager
async def slow_disk(pid, folder):
    """Hold each of etcd's writes to its log, and more briefly those to its database, before the kernel sees it.

    What the kernel has seen would outlive the process in the page cache, so delaying only the sync would show nothing.
    A database as slow as the log would hide the fault: etcd answers nobody while it commits to its database.
    """
    member, trace = folder.etcd / "member", folder.logs / "strace.log"
    files = [f"--trace-path={path}" for path in (member / "snap/db", *member.glob("wal/*.wal"))]
    delay = [
        "--trace=write,pwrite64",
        f"--inject=write:delay_enter={LOG_SECONDS}s",
        "--inject=pwrite64:delay_enter=30ms",
    ]
    command = ["strace", "-qq", "--follow-forks", f"--output={trace}", *files, *delay, f"--attach={pid}"]

    def has_every_thread():
        threads = Path(f"/proc/{pid}/task").glob("*/status")
        return all("TracerPid:\t0\n" not in thread.read_text() for thread in threads)

    with subprocess.Popen(command) as strace:
        try:
            await eventually(has_every_thread)
            yield
            await asyncio.to_thread(strace.wait, 60)  # it ends with etcd, and must not let a held write through
        finally:
            strace.kill()
    assert "write" in trace.read_text()


async def test_an_acknowledged_write_survives_kill_9_while_the_disk_is_slow(tmp_path):
    async with (
        embedded_store(tmp_path, await control_plane(CACHE)) as store,
        Client(load_kubeconfig([store.kubeconfig])) as client,
    ):
        await eventually(lambda: _create(client, "the-namespace-is-there"))
        async with slow_disk(program_pid(store, "etcd"), DataFolder(tmp_path)):
            began = time.monotonic()
            written = await _create(client, "acknowledged")
            os.kill(program_pid(store, "etcd"), signal.SIGKILL)
            waited = time.monotonic() - began
        os.kill(program_pid(store, "kube-apiserver"), signal.SIGKILL)  # so that no cache of its own can give the answer

        async def read():
            with contextlib.suppress(Exception):
                return [await client.get(ConfigMap, "acknowledged", "default")]

        (found,) = await eventually(read, timeout=120)
    assert found is not None, "the write was lost"
    assert found.metadata.uid == written.metadata.uid
    assert waited >= LOG_SECONDS, "the write was acknowledged before it was in the log, and survived by luck"


async def _create(client, name):
    return await client.create(ConfigMap(metadata=ObjectMeta(name=name, namespace="default")))


@pytest.mark.slow
async def test_the_same_fault_makes_etcd_3_4_16_lose_the_write(tmp_path):
    """This shows that the slow disk above can expose the fault for which the store refuses that etcd."""
    bin_dir, folder = await fetch(CACHE, earlier_release.ETCD) / "bin", DataFolder(tmp_path)
    with standalone_etcd(bin_dir, folder) as etcd:
        etcd.put("before")
        async with slow_disk(etcd.process.pid, folder):
            etcd.put("acknowledged")
            etcd.process.kill()
    with standalone_etcd(bin_dir, folder) as etcd:
        assert set(etcd.everything()) == {"before"}
