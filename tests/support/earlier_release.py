"""Runs Hostward 0.1.0 from git's history, for the tests of what must keep working after an upgrade."""

import io
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from tests.support.hub import Hub, Result, environment
from tests.support.store import CACHE

COMMIT = "414ff0b"
ETCD = "etcd==3.4.16"
"""The etcd that the store of that release ran on, as conda-forge names it."""

_REPOSITORY = Path(__file__).parents[2]
_FETCH = """
import asyncio, pathlib, sys
from hostward.hub.programs import control_plane
print(asyncio.run(control_plane(pathlib.Path(sys.argv[1]))))
"""


class EarlierRelease:
    """The source of 0.1.0, run by today's Python with today's libraries."""

    def __init__(self, folder):
        self.home = folder / "home"
        self.home.mkdir()
        archive = subprocess.run(["git", "-C", _REPOSITORY, "archive", COMMIT, "src"], capture_output=True)
        if archive.returncode:
            pytest.fail(f"git has no commit {COMMIT} here. Try `git fetch --unshallow`. {archive.stderr.decode()}")
        with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
            tar.extractall(folder, filter="data")
        self.variables = {"PYTHONPATH": str(folder / "src"), "PYTHONDONTWRITEBYTECODE": ""}
        assert self._python("-c", "import hostward; print(hostward.__file__)").out.startswith(str(folder))
        fetched = self._python("-c", _FETCH, CACHE)
        assert fetched.code == 0, fetched.err
        self.bin_dir = Path(fetched.out.strip())

    def hub(self, home):
        hub = Hub(home, confined=False)
        hub.variables = dict(self.variables)
        return hub

    def hostward(self, *words):
        return self._python("-m", "hostward", *words)

    def _python(self, *words):
        return run_python(self.home, *words, **self.variables)


def run_python(home, *words, **variables):
    command, variables = [sys.executable, *map(str, words)], environment(home) | variables
    done = subprocess.run(command, env=variables, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)
    return Result(done.returncode, done.stdout, done.stderr)
