"""Tests where the store's programs come from. A server on loopback stands in for the upstream sites."""

import hashlib
import io
import os
import subprocess
import tarfile

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import HostwardError, InputError
from hostward.install import programs
from hostward.install.downloads import debian_packages, official_releases
from hostward.install.downloads.download_cache import this_architecture
from hostward.install.programs import KUBERNETES_VERSION, MIRROR_VARIABLE, OFFICIAL_ETCD_VERSION, control_plane
from tests.support.hub import free_port

HERE = this_architecture()
OTHER = "arm64" if HERE == "amd64" else "amd64"


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def script_that_prints(words):
    return f"#!/bin/sh\necho '{words}'\n".encode()


def etcd_urls(architecture):
    return official_releases.etcd_urls(OFFICIAL_ETCD_VERSION, architecture, "/mirror")


def kubernetes_urls(program, architecture):
    return official_releases.kubernetes_urls(program, KUBERNETES_VERSION, architecture, "/mirror")


class UpstreamSites:
    def __init__(self):
        self.files, self.asked = {}, []
        for architecture in (HERE, OTHER):
            self.publish_etcd(architecture, f"etcd-v{OFFICIAL_ETCD_VERSION}-linux-{architecture}/etcd")
            for program in programs.STORE_PROGRAMS[1:]:
                path, checksum_path = kubernetes_urls(program, architecture)
                self.files[path] = script_that_prints(f"{program} for {architecture}")
                self.files[checksum_path] = sha256(self.files[path]).encode()

    def publish_etcd(self, architecture, member):
        program = script_that_prints(f"etcd Version: {OFFICIAL_ETCD_VERSION}\nGo OS/Arch: linux/{architecture}")
        with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
            entry = tarfile.TarInfo(member)
            entry.size = len(program)
            tar.addfile(entry, io.BytesIO(program))
        path, list_path = etcd_urls(architecture)
        self.files[path] = archive.getvalue()
        archives = {name.rpartition("/")[2]: data for name, data in self.files.items() if name.endswith(".tar.gz")}
        self.files[list_path] = "".join(f"{sha256(data)}  {name}\n" for name, data in archives.items()).encode()

    async def serve(self, request):
        self.asked.append(request.path)
        found = self.files.get(request.path, 404)
        return web.Response(status=found) if isinstance(found, int) else web.Response(body=found)


@pytest.fixture
async def upstream(monkeypatch):
    """Serve the upstream sites' layout on loopback, with no mirror named."""
    served, app = UpstreamSites(), web.Application()
    app.router.add_get("/{path:.*}", served.serve)
    async with TestServer(app, host="127.0.0.1") as server:
        served.url = str(server.make_url("/mirror"))
        monkeypatch.setattr(official_releases, "_GITHUB", served.url)
        monkeypatch.setattr(official_releases, "_KUBERNETES", served.url)
        monkeypatch.delenv(MIRROR_VARIABLE)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield served


@pytest.fixture
def package_sources(monkeypatch, tmp_path):
    """Fake Debian's and conda-forge's packages. conda-forge cannot be reached, and Debian's etcd can be set."""
    state = {"etcd": "etcd Version: 3.5.16"}

    async def from_debian(cache, suite, name, architecture):
        if state["etcd"] is None:
            raise HostwardError("This machine's package sources name no Debian mirror.")
        (program := tmp_path / "debian/usr/bin/etcd").parent.mkdir(parents=True, exist_ok=True)
        program.write_bytes(script_that_prints(state["etcd"]))
        program.chmod(0o755)
        return debian_packages.Unpacked(tmp_path / "debian", {})

    async def from_conda(*_, **__):
        raise HostwardError("conda-forge is down.")

    monkeypatch.setattr(debian_packages, "fetch", from_debian)
    monkeypatch.setattr(programs, "fetch", from_conda)
    return state


def output_of(program):
    return subprocess.run([program], capture_output=True, text=True, check=True).stdout


def test_the_default_addresses_are_upstream():
    assert official_releases.etcd_urls("3.5.33", "arm64") == (
        "https://github.com/etcd-io/etcd/releases/download/v3.5.33/etcd-v3.5.33-linux-arm64.tar.gz",
        "https://github.com/etcd-io/etcd/releases/download/v3.5.33/SHA256SUMS",
    )
    assert official_releases.kubernetes_urls("kube-apiserver", "1.34.3", "arm64") == (
        "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kube-apiserver",
        "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kube-apiserver.sha256",
    )


@pytest.mark.parametrize("architecture", [HERE, OTHER])
async def test_a_machine_with_no_package_source_gets_all_from_upstream_once(
    upstream, package_sources, tmp_path, architecture
):
    package_sources["etcd"] = None
    folder = await control_plane(tmp_path, architecture)
    for program in programs.STORE_PROGRAMS:
        assert architecture in output_of(folder / program)
    upstream.asked.clear()
    assert (await control_plane(tmp_path, architecture), upstream.asked) == (folder, [])


@pytest.mark.parametrize(
    ("debians", "portable", "chosen"),
    [
        ("etcd Version: 3.5.16", False, "3.5.16"),
        ("etcd Version: 3.5.16", True, OFFICIAL_ETCD_VERSION),
        ("etcd Version: 3.4.23", False, OFFICIAL_ETCD_VERSION),
        ("etcd: libc.so.6: version GLIBC_2.34 not found", False, OFFICIAL_ETCD_VERSION),
    ],
)
async def test_debians_etcd_comes_first_if_it_runs_and_is_to_stay_here(
    upstream, package_sources, tmp_path, debians, portable, chosen
):
    package_sources["etcd"] = debians
    assert chosen in output_of(await control_plane(tmp_path, portable=portable) / "etcd")


async def test_a_mirror_is_the_only_source_and_none_leaves_upstream_out(
    upstream, package_sources, tmp_path, monkeypatch
):
    monkeypatch.setenv(MIRROR_VARIABLE, "none")
    with pytest.raises(HostwardError, match=f"for arm64. The makers' release was not tried, because {MIRROR_VARIABLE}"):
        await control_plane(tmp_path, "arm64")
    assert upstream.asked == []

    for site in ("_GITHUB", "_KUBERNETES"):
        monkeypatch.setattr(official_releases, site, f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv(MIRROR_VARIABLE, f"{upstream.url}/")
    assert OFFICIAL_ETCD_VERSION in output_of(await control_plane(tmp_path) / "etcd")


@pytest.mark.parametrize("mirror", ["mirror.example", "ftp://127.0.0.1", "http://me:hunter2@127.0.0.1", 'http://a/"b'])
def test_a_bad_mirror_is_refused_and_not_shown(mirror):
    with pytest.raises(InputError, match=MIRROR_VARIABLE) as refusal:
        programs.mirror_in({MIRROR_VARIABLE: mirror})
    assert mirror not in str(refusal.value)


@pytest.mark.parametrize(
    ("path", "content", "words"),
    [
        (etcd_urls(HERE)[0], b"changed on the way", "does not match its checksum"),
        (etcd_urls(HERE)[0], 503, "HTTP 503"),
        (etcd_urls(HERE)[1], 404, "SHA256SUMS: HTTP 404"),
        (etcd_urls(HERE)[1], b"<html>Sign in</html>" * 9999, "SHA256SUMS has no sha256 of etcd-v"),
        (kubernetes_urls("kube-controller-manager", HERE)[0], b"changed on the way", "does not match its checksum"),
        (kubernetes_urls("kube-apiserver", HERE)[1], 403, "kube-apiserver.sha256: HTTP 403"),
    ],
    ids=["etcd changed", "no etcd", "no list", "a page for a list", "Kubernetes changed", "no checksum"],
)
async def test_a_file_that_is_not_verified_is_never_kept_and_each_source_is_named(
    upstream, package_sources, tmp_path, path, content, words
):
    package_sources["etcd"] = None
    good, upstream.files[path] = upstream.files[path], content
    with pytest.raises(HostwardError, match=f"{words}.* --bin-dir") as failure:
        await control_plane(tmp_path)
    assert ("no Debian mirror" if "etcd-io" in path else "No source gave the store's Kubernetes") in str(failure.value)
    kept = [each for each in tmp_path.rglob("*") if each.is_file()]
    assert not [each for each in kept if each.name == "etcd" or each.read_bytes() == content]
    upstream.files[path] = good
    assert os.access(await control_plane(tmp_path) / "etcd", os.X_OK)


async def test_an_archive_that_lacks_etcd_is_refused_and_nothing_of_it_is_unpacked(upstream, tmp_path):
    upstream.publish_etcd(HERE, "../../escaped")
    with pytest.raises(HostwardError, match="is not an archive of etcd"):
        await official_releases.etcd(tmp_path / "cache", OFFICIAL_ETCD_VERSION, HERE, None)
    assert not list(tmp_path.rglob("escaped"))


async def test_a_proxys_refusal_does_not_show_its_password(tmp_path, monkeypatch):
    async def refuse(request):
        return web.Response(status=407)

    runner = web.ServerRunner(web.Server(refuse))
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", port := free_port()).start()
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("https_proxy", f"http://me:hunter2@127.0.0.1:{port}")
    try:
        with pytest.raises(HostwardError, match="the proxy answered HTTP 407") as failure:
            await official_releases.etcd(tmp_path, OFFICIAL_ETCD_VERSION, HERE, "https://127.0.0.1:1")
    finally:
        await runner.cleanup()
    assert "hunter2" not in str(failure.value)


@given(st.binary(max_size=200), st.sampled_from(["{} {}", "{}  {}", "{} *{}", "{}  ./{}\r"]), st.booleans())
def test_a_checksum_is_found_among_any_other_lines(noise, form, in_capitals):
    checksum = sha256(noise)
    line = form.format(checksum.upper() if in_capitals else checksum, "etcd.tar.gz").encode()
    listing = b"\n".join([noise, b"0" * 64 + b"  other-etcd.tar.gz", line, noise])
    assert official_releases.checksum_in(listing, "etcd.tar.gz") == checksum
    assert official_releases.checksum_in(listing, "etcd.zip") is None
