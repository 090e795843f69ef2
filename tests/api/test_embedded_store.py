"""Tests the embedded store with its real programs."""

import asyncio
import base64
import contextlib
import json
import os
import shutil
import signal
import socket
import ssl
import stat
import subprocess
import sys
import sysconfig
import tempfile
from datetime import timedelta
from pathlib import Path

import aiohttp
import pytest
import yaml
from cryptography import x509

import hostward
from hostward.base import clock
from hostward.base.errors import HostwardError
from hostward.install.programs import control_plane
from hostward.install.store import embedded_store
from hostward.install.store.folder import DataFolder
from tests.support.processes import listening_addresses
from tests.support.store import CACHE, program_pid, start_store
from tests.support.waiting import eventually

CONFIG_MAPS = "/api/v1/namespaces/default/configmaps"
PROGRAMS = {"etcd", "kube-apiserver", "kube-controller-manager"}
HUB = """
import pathlib, sys, uvloop
from hostward.base.supervise import stop_signal
from hostward.install.store import embedded_store

async def main():
    async with embedded_store(*map(pathlib.Path, sys.argv[1:])):
        print("ready", flush=True)
        await stop_signal()
        print("asked to stop", flush=True)
        sys.stdin.readline()

uvloop.run(main())
"""


@pytest.fixture(scope="module")
def bin_dir():
    return asyncio.run(control_plane(CACHE))


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    # Far past the limit on a socket's path, and with characters that mean something in flags and in YAML.
    with start_store(tmp_path_factory.mktemp("store") / ("données, a=b #1: " + "x" * 150)) as running:
        yield running


@contextlib.contextmanager
def hub_process(folder, bin_dir, python=(sys.executable,)):
    command = [*python, "-c", HUB, folder, bin_dir]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True, cwd="/", start_new_session=True) as hub:
        try:
            assert hub.stdout.readline() == "ready\n"
            yield hub
        finally:
            hub.kill()


def programs_of(folder):
    found = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink() == folder / "run":
                found[(process / "exe").readlink().name] = int(process.name)
    return found


def credentials(kubeconfig):
    """The certificate and key, from inside the file or from the files that it names."""
    user = yaml.safe_load(kubeconfig.read_text())["users"][0]["user"]
    if "client-certificate" in user:
        return Path(user["client-certificate"]).read_bytes(), Path(user["client-key"]).read_bytes()
    return base64.b64decode(user["client-certificate-data"]), base64.b64decode(user["client-key-data"])


async def call(kubeconfig, method, path, body=None, token=None):
    cluster = yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]
    context = ssl.create_default_context(cadata=base64.b64decode(cluster["certificate-authority-data"]).decode())
    if not token:
        with tempfile.NamedTemporaryFile() as pair:
            pair.write(b"".join(credentials(kubeconfig)))
            pair.flush()
            context.load_cert_chain(pair.name)
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        async with (
            aiohttp.ClientSession(headers=headers) as session,
            session.request(method, cluster["server"] + path, json=body, ssl=context) as response,
        ):
            return response.status, await response.json()
    except aiohttp.ClientError as error:
        raise AssertionError(error) from None


async def create(kubeconfig, name, path=CONFIG_MAPS, **metadata):
    async def created():
        status, body = await call(kubeconfig, "POST", path, {"metadata": {"name": name, **metadata}})
        assert status == 201, body
        return body

    return await eventually(created)


async def wait_for_status(kubeconfig, path, status):
    async def has_it():
        return (await call(kubeconfig, "GET", path))[0] == status

    await eventually(has_it, timeout=60)


@pytest.mark.extended
async def test_kill_9_leaves_no_orphan_and_a_restart_finds_the_data(tmp_path, bin_dir):
    copy = tmp_path / "copy"
    folder = tmp_path / "data"
    with hub_process(folder, bin_dir) as hub:
        await eventually(lambda: programs_of(folder).keys() == PROGRAMS)
        before = programs_of(folder)
        shutil.copy(folder / "kubeconfig", copy)
        await create(copy, "kept")
        hub.kill()
    async with embedded_store(folder, bin_dir):
        assert not set(before.values()) & set(programs_of(folder).values())
        assert (await call(copy, "GET", f"{CONFIG_MAPS}/kept"))[0] == 200
    assert not programs_of(folder)


@pytest.mark.extended
async def test_ctrl_c_reaches_only_the_hub_which_then_stops_its_programs(tmp_path, bin_dir):
    with hub_process(tmp_path, bin_dir) as hub:
        await eventually(lambda: programs_of(tmp_path).keys() == PROGRAMS)
        before = programs_of(tmp_path)
        os.killpg(hub.pid, signal.SIGINT)
        assert hub.stdout.readline() == "asked to stop\n"
        await create(tmp_path / "kubeconfig", "written-while-stopping")
        assert programs_of(tmp_path) == before
        hub.stdin.close()
        assert hub.wait(60) == 0
    assert not programs_of(tmp_path)
    assert "received signal; shutting down" in (tmp_path / "logs/etcd.log").read_text()


async def test_a_second_hub_on_the_folder_is_refused(store, bin_dir):
    with pytest.raises(HostwardError, match="Another hub is running"):
        async with embedded_store(store.kubeconfig.parent, bin_dir):
            pass
    await create(store.kubeconfig, "first-hub-unharmed")


async def test_what_a_deleted_owner_or_namespace_held_is_collected(store):
    owner = await create(store.kubeconfig, "owner")
    reference = {"apiVersion": "v1", "kind": "ConfigMap", "name": "owner", "uid": owner["metadata"]["uid"]}
    await create(store.kubeconfig, "owned", ownerReferences=[reference])
    await create(store.kubeconfig, "team", "/api/v1/namespaces")
    await call(store.kubeconfig, "DELETE", f"{CONFIG_MAPS}/owner")
    await call(store.kubeconfig, "DELETE", "/api/v1/namespaces/team")
    await wait_for_status(store.kubeconfig, f"{CONFIG_MAPS}/owned", 404)
    await wait_for_status(store.kubeconfig, "/api/v1/namespaces/team", 404)


async def test_a_service_account_token_can_be_reviewed_and_has_no_rights_of_its_own(store):
    accounts = "/api/v1/namespaces/default/serviceaccounts"
    await create(store.kubeconfig, "dana", accounts)
    token = (await call(store.kubeconfig, "POST", f"{accounts}/dana/token", {"spec": {}}))[1]["status"]["token"]
    reviews = "/apis/authentication.k8s.io/v1/tokenreviews"
    _, review = await call(store.hub_kubeconfig, "POST", reviews, {"spec": {"token": token}})
    assert review["status"]["user"]["username"] == "system:serviceaccount:default:dana"
    assert (await call(store.kubeconfig, "GET", CONFIG_MAPS, token=token))[0] == 403


async def test_the_client_authority_is_published(store):
    path = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
    await wait_for_status(store.kubeconfig, path, 200)
    published = (await call(store.kubeconfig, "GET", path))[1]["data"]["client-ca-file"]
    admin = x509.load_pem_x509_certificate(credentials(store.kubeconfig)[0])
    admin.verify_directly_issued_by(x509.load_pem_x509_certificate(published.encode()))


async def test_the_audit_log_holds_writes_by_people_and_nothing_else(store):
    await create(store.hub_kubeconfig, "by-hub")
    await call(store.kubeconfig, "GET", f"{CONFIG_MAPS}/by-hub")
    await create(store.kubeconfig, "by-person", annotations={"note": "in-the-body"})
    log = store.kubeconfig.parent / "logs/audit.log"
    await eventually(lambda: "by-person" in log.read_text())
    assert {json.loads(line)["user"]["username"] for line in log.read_text().splitlines()} == {"hostward-admin"}
    assert "by-hub" not in log.read_text()
    assert "in-the-body" not in log.read_text()


@pytest.mark.parametrize("name", sorted(PROGRAMS))
async def test_a_killed_program_comes_back(store, name):
    folder = store.kubeconfig.parent
    await create(store.kubeconfig, f"before-{name}")
    killed = await eventually(lambda: programs_of(folder).get(name))
    os.kill(killed, signal.SIGKILL)
    await eventually(lambda: programs_of(folder).get(name, killed) != killed)
    await wait_for_status(store.kubeconfig, f"{CONFIG_MAPS}/before-{name}", 200)


@pytest.mark.extended
async def test_certificates_are_renewed_while_running(tmp_path, bin_dir):
    async with embedded_store(tmp_path, bin_dir, certificate_lifetime=timedelta(seconds=8)) as store:
        api_server = program_pid(store, "kube-apiserver")
        served = ssl.get_server_certificate(("127.0.0.1", int(store.url.rpartition(":")[2]))).encode()
        first = [served, credentials(store.kubeconfig)[0], credentials(store.hub_kubeconfig)[0]]
        end = max(x509.load_pem_x509_certificate(pem).not_valid_after_utc for pem in first)
        await eventually(lambda: clock.now() > end)
        await create(store.kubeconfig, "by-person")
        await create(store.hub_kubeconfig, "by-hub")
        assert program_pid(store, "kube-apiserver") == api_server


async def test_a_program_that_cannot_start_is_reported_with_its_log(tmp_path, bin_dir):
    with (folder := DataFolder(tmp_path)).claimed():
        (database := folder.etcd / "member/snap/db").parent.mkdir(parents=True)
        database.write_bytes(b"damaged" * 10000)
    with pytest.raises(HostwardError, match=r"etcd failed 3 times.*logs/etcd.log:\n") as failure:
        async with embedded_store(tmp_path, bin_dir):
            pass
    assert "invalid database" in str(failure.value)
    assert not programs_of(tmp_path)


def python_as(uid):
    """The test's own Python may lie in root's home, in which case the system's stands in."""
    user = ["setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups"]
    libraries = f"PYTHONPATH={sysconfig.get_path('purelib')}:{Path(hostward.__file__).parents[1]}"
    for python in (sys.executable, f"/usr/bin/python{sysconfig.get_python_version()}"):
        command = [*user, "env", libraries, python]
        if subprocess.run([*command, "-c", "import hostward, uvloop"], cwd="/", capture_output=True).returncode == 0:
            return command
    pytest.skip("other users cannot read this checkout or its Python")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as two other users")
async def test_it_runs_without_root_and_etcd_is_closed_to_other_users(bin_dir):
    owner, other = 65534, 65533
    with tempfile.TemporaryDirectory() as name:
        home = Path(name)
        for program in PROGRAMS:
            shutil.copy(bin_dir / program, home)
        home.chmod(0o755)
        os.chown(home, owner, owner)
        folder = home / "data"
        with hub_process(folder, home, python_as(owner)):
            await create(folder / "kubeconfig", "without-root")
            assert stat.S_IMODE((folder / "kubeconfig").stat().st_mode) == 0o600

            def dial(uid):
                script = f"import socket; socket.socket(socket.AF_UNIX).connect('{folder}/run/etcd.sock:0')"
                return subprocess.run([*python_as(uid), "-c", script], capture_output=True, cwd="/")

            assert dial(owner).returncode == 0
            assert b"PermissionError" in dial(other).stderr
            assert list(listening_addresses(programs_of(folder)["kube-apiserver"]))
            assert not list(listening_addresses(programs_of(folder)["etcd"]))
            with pytest.raises(HostwardError, match="belongs to the user with id 65534"):
                async with embedded_store(folder, bin_dir):
                    pass


async def test_a_port_that_was_asked_for_is_not_swapped_for_another(tmp_path, bin_dir):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(HostwardError, match="cannot listen"):
        async with embedded_store(tmp_path, bin_dir, port=taken.getsockname()[1]):
            pass
