"""Finds promtool on PATH, or unpacks Debian's into the cache. conda-forge's Prometheus has none."""

import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from hostward.base.files import locked
from tests.support.store import CACHE


def program():
    kept = CACHE / "programs/promtool"
    if found := shutil.which("promtool"):
        return found
    kept.parent.mkdir(parents=True, exist_ok=True)
    with locked(kept.with_suffix(".lock")):
        if not kept.exists():
            if not shutil.which("apt-get"):
                pytest.skip("there is no promtool on PATH, and no apt-get to fetch one")
            with tempfile.TemporaryDirectory(dir=kept.parent) as scratch:
                _unpack(Path(scratch)).rename(kept)
    return kept


def _unpack(scratch):
    """Download and unpack the package with private apt lists. Installing it would need root and start a server."""
    (scratch / "lists/partial").mkdir(parents=True)
    apt = ["apt-get", "-qq", f"-oDir::State::lists={scratch / 'lists'}", f"-oDir::Cache={scratch}"]
    subprocess.run([*apt, "update"], check=True, timeout=600)
    if subprocess.run([*apt, "download", "promtool"], cwd=scratch, capture_output=True, timeout=600).returncode:
        subprocess.run([*apt, "download", "prometheus"], cwd=scratch, check=True, timeout=600)  # before Debian 13
    subprocess.run(["dpkg-deb", "--extract", next(scratch.glob("*.deb")), scratch / "root"], check=True)
    return scratch / "root/usr/bin/promtool"
