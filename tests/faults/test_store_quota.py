"""Drives the embedded etcd to its quota, which a wrapper in --bin-dir lowers to a few MiB."""

import asyncio
import itertools
import os
import signal

import pytest

from hostward.api import roles
from hostward.api.core import Secret
from hostward.install.programs import control_plane
from hostward.install.store.etcd_api import etcd_api
from hostward.install.store.folder import DataFolder
from hostward.kube.errors import ApiError
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.store import CACHE
from tests.support.waiting import eventually

pytestmark = pytest.mark.slow

QUOTA = 32 * 2**20
_NAMES = (f"filler-{number}" for number in itertools.count())


@pytest.fixture
async def bin_dir(tmp_path):
    real, folder = await control_plane(CACHE), tmp_path / "bin"
    folder.mkdir()
    for name in "kube-apiserver", "kube-controller-manager":
        (folder / name).symlink_to(real / name)
    (folder / "quota").write_text(str(QUOTA))
    (folder / "etcd").write_text(
        f'#!/bin/sh\nread -r n <{folder}/quota\nexec {real}/etcd "$@" --quota-backend-bytes=$n\n'
    )
    (folder / "etcd").chmod(0o755)
    return folder


async def add_secret(site, size=2**19):
    return await site.client.create(Secret(metadata=site.meta(next(_NAMES)), data={"value": os.urandom(size)}))


async def fill(site, *, keep):
    """Write until etcd refuses. What is not kept still takes room, as history."""
    with pytest.raises(ApiError, match="database space exceeded"):  # noqa: PT012
        while True:
            secret = await add_secret(site)
            if not keep:
                await site.client.delete(secret)


async def takes_writes(site):
    try:
        await add_secret(site, 1)
    except ApiError:
        return False
    return site.hub.health("/readyz")[0] == 200


@pytest.mark.parametrize("first", ["hub", "backup"])
async def test_a_store_that_was_stopped_at_its_quota_opens_again(tmp_path, bin_dir, first):
    with Hub(tmp_path / "hub", confined=False) as hub:  # confining it would take writes before the hub starts
        async with site_on(await asyncio.to_thread(hub.start, "--bin-dir", bin_dir)) as site:
            hub.process.send_signal(signal.SIGSTOP)
            await fill(site, keep=first == "backup")
            hub.stop(signal.SIGKILL)
            if first == "backup":
                (bin_dir / "quota").write_text(str(QUOTA * 3 // 4))  # so that no defragmentation makes enough room
                await eventually(lambda: not DataFolder(hub.data_dir).is_in_use())
                done = await hostward(
                    tmp_path, "backup", tmp_path / "b", "--data-dir", hub.data_dir, "--bin-dir", bin_dir
                )
                assert done.code == 0, done.err
            await asyncio.to_thread(hub.start, "--bin-dir", bin_dir)
            if first == "backup":
                await eventually(lambda: "is full" in hub.health("/readyz")[1])
                await site.client.request("DELETE", Secret.KIND.path(site.team))
            await eventually(lambda: takes_writes(site), 90, 0.5)
            await eventually(lambda: hub.metric("hostward_store_size_bytes") < QUOTA / 2, 90, 0.5)


async def test_a_hub_that_must_write_to_start_keeps_its_full_store_open_until_there_is_room(tmp_path, bin_dir):
    role = f"{roles.KIND.path()}/hostward-team"
    with Hub(tmp_path / "hub", confined=False) as hub:
        async with site_on(await asyncio.to_thread(hub.start, "--bin-dir", bin_dir)) as site:
            await site.client.request("DELETE", role)  # so that it has to be written, like a new release's role
            hub.process.send_signal(signal.SIGSTOP)
            await fill(site, keep=True)
            hub.stop(signal.SIGKILL)
            (bin_dir / "quota").write_text(str(QUOTA * 3 // 4))
            await eventually(lambda: not DataFolder(hub.data_dir).is_in_use())

            hub.launch("--bin-dir", bin_dir)
            await eventually(lambda: "The hub cannot start until its store has room" in hub.log, 120, 0.5)
            assert hub.health("/readyz")[0] == 503
            await site.client.request("DELETE", Secret.KIND.path(site.team))
            await asyncio.to_thread(hub.wait_until_ready)
            assert await site.client.request("GET", role)


async def test_it_warns_early_is_not_ready_when_full_and_recovers_once_objects_are_deleted(tmp_path, bin_dir):
    async def warnings():
        return " ".join((await site.cli("status", "-o", "json")).json()["warnings"])

    async def warns():
        return "nearly full" in await warnings()

    with Hub(tmp_path / "hub") as hub:
        async with site_on(await asyncio.to_thread(hub.start, "--bin-dir", bin_dir)) as site:
            assert hub.metric("hostward_store_quota_bytes") == QUOTA
            database = hub.data_dir / "etcd/member/snap/db"
            async with etcd_api(DataFolder(hub.data_dir)) as etcd:
                while (await etcd.usage()).in_use < QUOTA * 0.85:
                    await add_secret(site, 2**17)
            await eventually(warns, 60, 0.5)
            assert (hub.health("/readyz")[0], "nearly full" in hub.log) == (200, True)

            async def stays_full():
                await fill(site, keep=True)
                return "is full" in hub.health("/readyz")[1]

            await eventually(stays_full, 90, 0.2)
            full = database.stat().st_size
            await site.client.request("DELETE", Secret.KIND.path(site.team))
            await eventually(lambda: takes_writes(site), 90, 0.5)
            await eventually(lambda: hub.metric("hostward_store_size_bytes") < QUOTA / 2, 90, 0.5)
            assert database.stat().st_size < full

            async def is_quiet():
                return "full" not in await warnings()

            await eventually(is_quiet, 60, 0.5)
