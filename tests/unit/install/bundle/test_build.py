"""Tests the agent's bundle, which is built here from real packages."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import tarfile
from importlib import metadata

import pytest

from hostward.base.errors import InputError
from hostward.install.bundle import ARCHITECTURES, agent_bundle, contents
from tests.support.store import CACHE

pytestmark = pytest.mark.integration

[NATIVE] = [name for name, machine in ARCHITECTURES.items() if machine == os.uname().machine]
SURVEY = """
import importlib, importlib.metadata, json, pkgutil, sys, hostward.agent, hostward.enforcer.__main__
import bz2, ctypes, lzma, ssl, urllib.request, uuid, zlib
for module in pkgutil.walk_packages(hostward.agent.__path__, "hostward.agent."):
    importlib.import_module(module.name)
print(json.dumps({
    "mapped": sorted({line.split(maxsplit=5)[-1].strip() for line in open("/proc/self/maps") if ".so" in line}),
    "modules": list(filter(None, (vars(module).get("__cached__") for module in list(sys.modules.values())))),
    "versions": {name: importlib.metadata.version(name) for name in ("grpcio", "protobuf", "cryptography", "msgspec")},
    "openssl": ssl.get_default_verify_paths().openssl_capath,
}))
"""


@pytest.fixture(scope="module")
def bundle():
    return asyncio.run(agent_bundle(CACHE, NATIVE))


@pytest.fixture(scope="module")
def root(bundle, tmp_path_factory):
    root = tmp_path_factory.mktemp("some where")
    subprocess.run(["tar", "-xzmf", bundle.path, "-C", root], check=True)
    yield root
    shutil.rmtree(root)


@pytest.fixture(scope="module")
def survey(root):
    return json.loads(subprocess.check_output([root / contents.PYTHON, "-I", "-B", "-c", SURVEY], env={}))


@pytest.fixture
def cache(bundle, tmp_path):
    """A cache that has the runtime layer, and no bundle yet."""
    (tmp_path / "programs").symlink_to(CACHE / "programs")
    folder = tmp_path / "bundles" / NATIVE
    folder.mkdir(parents=True)
    for runtime in bundle.path.parent.glob("runtime-*"):
        (folder / runtime.name).symlink_to(runtime)
    yield tmp_path
    shutil.rmtree(folder)


def test_the_digest_is_that_of_the_file(bundle):
    assert hashlib.sha256(bundle.path.read_bytes()).hexdigest() == bundle.sha256


def test_the_agent_takes_nothing_from_the_host_but_glibc(root, survey):
    outside = {os.path.basename(path) for path in survey["mapped"] if not path.startswith(str(root))}
    glibc = ("ld-", "libc.", "libc-", "libdl", "libm.", "libm-", "libpthread", "librt", "libutil")
    assert [name for name in outside if not name.startswith(glibc)] == []


def test_every_module_comes_with_its_byte_code(root, survey):
    assert len(survey["modules"]) > 100
    assert [path for path in survey["modules"] if not (path.startswith(str(root)) and os.path.exists(path))] == []


def test_the_libraries_are_at_the_hubs_versions(survey):
    assert survey["versions"] == {name: metadata.version(name) for name in survey["versions"]}


def test_openssl_does_not_look_in_the_builders_home(survey):
    assert survey["openssl"].startswith("/opt/hostward/")


def test_nothing_of_the_hub_is_inside(root):
    inside = {path.name for path in (root / contents.SITE_PACKAGES / "hostward").iterdir()}
    assert inside == {"__init__.py", "__pycache__", "agent", "api_proxy", "base", "enforcer", "link", "wire"}


def test_the_launcher_works_through_a_link_and_ignores_the_hosts_python(root, tmp_path):
    (tmp_path / "hostward").symlink_to(root / "bin/hostward")
    (tmp_path / "argparse.py").write_text("raise SystemExit('hijacked')")
    environment = {"PATH": os.defpath, "PYTHONPATH": str(tmp_path), "PYTHONHOME": str(tmp_path)}
    command = [tmp_path / "hostward", "agent", "status", "--state-dir", tmp_path / "no such"]
    assert b"not running" in subprocess.check_output(command, env=environment, cwd=tmp_path)


async def test_hubs_that_build_at_once_or_apart_serve_the_same_bytes(bundle, cache):
    first, second = await asyncio.gather(agent_bundle(cache, NATIVE), agent_bundle(cache, NATIVE))
    assert first == second
    assert first.path != bundle.path
    assert first.sha256 == bundle.sha256


async def test_changed_code_gives_a_new_bundle_and_unused_ones_are_deleted(cache, monkeypatch):
    files = contents.own_files()
    built = []
    for number in range(5):
        monkeypatch.setattr(contents, "own_files", lambda number=number: {**files, "note": b"%d" % number})
        built.append(await agent_bundle(cache, NATIVE))
        if number == 1:
            os.utime(built[1].path, (0, 0))
    assert [bundle.path.exists() for bundle in built] == [True, False, True, True, True]
    with tarfile.open(built[-1].path) as archive:
        assert archive.extractfile("note").read() == b"4"


async def test_an_unknown_architecture_is_refused(tmp_path):
    with pytest.raises(InputError, match="only for amd64 and arm64"):
        await agent_bundle(tmp_path, "../riscv64")
