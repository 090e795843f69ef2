"""Tests the cache of the store's programs, with real downloads."""

import asyncio
import os
import socket
import subprocess
import sys

import pytest

from hostward.install.programs import control_plane, fetch
from tests.support.store import CACHE

pytestmark = pytest.mark.integration

SMALL = "libzlib==1.3.1"
FETCH = """
import asyncio, pathlib, sys
from hostward.base.errors import HostwardError
from hostward.install.programs import control_plane
try:
    asyncio.run(control_plane(pathlib.Path(sys.argv[1])))
except HostwardError as error:
    sys.exit(str(error))
print("rattler" in sys.modules)
"""


@pytest.fixture
def offline():
    """Runs `control_plane` behind a proxy that refuses every connection."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}
        environment["HOSTWARD_STORE_MIRROR"] = "none"
        environment["https_proxy"] = f"http://127.0.0.1:{closed.getsockname()[1]}"
        yield lambda cache: subprocess.run(
            [sys.executable, "-c", FETCH, cache], env=environment, capture_output=True, text=True
        )


async def test_a_warm_cache_needs_neither_the_network_nor_rattler(offline):
    await control_plane(CACHE)
    done = offline(CACHE)
    assert (done.stdout, done.stderr) == ("False\n", "")


def test_a_cold_cache_with_no_network_says_so(offline, tmp_path):
    _, error = offline(tmp_path).stderr.splitlines()
    assert error.startswith("No source gave the store's Kubernetes")
    assert "Cannot fetch kubernetes-server" in error
    assert "needs the network" in error


async def test_callers_share_one_install_and_one_cut_off_is_redone(tmp_path, capsys):
    await control_plane(CACHE)
    (tmp_path / "conda").symlink_to(CACHE / "conda")  # spares the download of the channel's index
    capsys.readouterr()
    first, second = await asyncio.gather(fetch(tmp_path, SMALL), fetch(tmp_path, SMALL))
    assert first == second
    assert capsys.readouterr().err.count("Fetching") == 1

    (first / ".complete").unlink()
    (first / "lib/libz.so.1").unlink()
    assert (await fetch(tmp_path, SMALL) / "lib/libz.so.1").exists()
