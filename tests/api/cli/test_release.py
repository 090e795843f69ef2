"""Tests how `hostward release add` and the hub register releases from a mirror."""

import codecs
import hashlib

import pytest

from hostward.api.releases import KubernetesRelease
from hostward.base.supervise import running
from hostward.bootstrap.distributions import binaries_of
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.registrar import Registrar
from hostward.install.downloads import release_sources as sources
from hostward.kube.events import Recorder
from tests.support.hub import free_port

FORMS = {
    "bare": str.encode,
    "with a name": lambda hex_: f"{hex_}  kubelet\n".encode(),
    "CRLF": lambda hex_: f"\r\n{hex_}\r\n".encode(),
    "BOM": lambda hex_: codecs.BOM_UTF8 + hex_.encode(),
    "UTF-16": lambda hex_: f"{hex_}\r\n".encode("utf-16"),
    "upper case": lambda hex_: f"{hex_.upper()} *KUBELET".encode(),
}


def add(site, mirror, version=None, url=None):
    return site.cli("release", "add", version or mirror.version, "--from-url", url or mirror.url)


@pytest.mark.parametrize("form", FORMS)
async def test_checksum_files_are_read_as_people_save_them(site, mirror, form):
    mirror.publish(FORMS[form])
    assert (await add(site, mirror)).code == 0
    artifacts = (await site.get(KubernetesRelease, mirror.version)).spec.artifacts
    assert len(artifacts) == 4
    for each in artifacts:
        assert each.sha256 == mirror.checksum(each.arch, each.name)
        assert each.url == mirror.url.removesuffix("/release") + mirror.path(each.arch, each.name)


async def test_the_version_and_the_address_may_be_written_either_way(site, mirror):
    await add(site, mirror, mirror.publish())
    assert "Kept" in (await add(site, mirror, mirror.version[1:], f"{mirror.url}/{mirror.version}/")).out


@pytest.mark.parametrize("status", [403, 404])
async def test_an_architecture_that_lacks_a_program_is_left_out(site, mirror, status):
    mirror.publish()
    mirror.files[mirror.path("arm64", "kubelet.sha256")] = status
    assert (await add(site, mirror)).out.endswith("for amd64.\n")
    assert {each.arch for each in (await site.get(KubernetesRelease, mirror.version)).spec.artifacts} == {"amd64"}


async def test_a_version_that_the_mirror_lacks_is_refused(site, mirror):
    mirror.publish()
    assert "Check the version" in (await add(site, mirror, "1.99.0")).error(2)
    assert await site.get(KubernetesRelease, "v1.99.0") is None


@pytest.mark.parametrize(
    ("content", "code", "words"),
    [
        (b"<html>Sign in</html>" * 999, 2, "does not hold a sha256"),
        (b"a" * 128, 2, "does not hold a sha256"),
        (b"\x7fELF\xff\xfe", 2, "does not hold a sha256"),
        (500, 1, "HTTP 500"),
    ],
    ids=["a page", "sha512", "a program", "a server error"],
)
async def test_one_bad_checksum_file_stores_nothing(site, mirror, content, code, words):
    mirror.publish()
    mirror.files[mirror.path("arm64", "kubeadm.sha256")] = content
    assert words in (await add(site, mirror)).error(code)
    assert await site.get(KubernetesRelease, mirror.version) is None


async def test_a_mirror_that_is_down_is_named(site, mirror):
    url = f"http://127.0.0.1:{free_port()}"
    assert f"Cannot read {url}/" in (await add(site, mirror, url=url)).error(1)


async def test_a_password_in_the_address_is_refused_and_not_shown(site, mirror):
    assert "hunter2" not in (await add(site, mirror, url=mirror.url.replace("//", "//me:hunter2@"))).error(2)


async def test_kubectl_is_taken_where_the_source_has_it(site, mirror):
    mirror.publish()
    mirror.files[mirror.path("arm64", "kubectl.sha256")] = b"a" * 64
    await add(site, mirror)
    release = await site.get(KubernetesRelease, mirror.version)
    assert [each.name for each in binaries_of(release, "amd64")] == ["kubeadm", "kubelet"]
    assert [each.name for each in binaries_of(release, "arm64")] == ["kubeadm", "kubelet", "kubectl"]


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def publish_list(mirror, build, architecture, *files):
    """As an editor on Windows would save it. Each file's content is its name."""
    listing = codecs.BOM_UTF8 + "".join(f"{sha256(file.encode()).upper()} *{file}\r\n" for file in files).encode()
    mirror.files[f"/release/{mirror.version}+{build}/sha256sum-{architecture}.txt"] = listing
    return listing


async def test_a_k3s_version_brings_its_program_and_the_mirrors_installer(site, mirror):
    publish_list(mirror, "k3s1", "amd64", "k3s-airgap-images-amd64.tar.zst", "k3s")
    publish_list(mirror, "k3s1", "arm64", "k3s-arm64")
    mirror.files[f"/release/{mirror.version}+k3s1/install.sh"] = b"#!/bin/sh"
    assert "k3s and installer for amd64 and arm64" in (await add(site, mirror, f"{mirror.version}+K3S1")).out
    release = await site.get(KubernetesRelease, f"{mirror.version}-k3s1")
    assert (release.spec.distribution, release.spec.version) == ("k3s", f"{mirror.version}+k3s1")
    assert [(each.url, each.sha256) for each in binaries_of(release, "arm64")] == [
        (f"{mirror.url}/{mirror.version}%2Bk3s1/k3s-arm64", sha256(b"k3s-arm64")),
        (f"{mirror.url}/{mirror.version}%2Bk3s1/install.sh", sha256(b"#!/bin/sh")),
    ]


async def test_an_rke2_version_brings_its_archive_its_list_and_if_asked_its_images(site, mirror):
    images = ("rke2-images.linux-amd64.tar.gz", "rke2-images.linux-amd64.tar.zst")
    listing = publish_list(mirror, "rke2r1", "amd64", *images, "rke2.linux-amd64", "rke2.linux-amd64.tar.gz")
    done = await site.cli("release", "add", f"{mirror.version}+rke2r1", "--from-url", mirror.url, "--images")
    assert done.code == 0
    release = await site.get(KubernetesRelease, f"{mirror.version}-rke2r1")
    assert {each.name: each.sha256 for each in binaries_of(release, "amd64")} == {
        "rke2": sha256(b"rke2.linux-amd64.tar.gz"),
        "checksums": sha256(listing),
        "images": sha256(images[1].encode()),
    }
    assert binaries_of(release, "arm64") == ()


async def test_what_a_k3s_mirror_lacks_is_named(site, mirror):
    version = f"{mirror.version}+k3s1"
    assert "sha256sum-amd64.txt. Check the version" in (await add(site, mirror, version)).error(2)
    publish_list(mirror, "k3s1", "amd64", "k3s")
    with_images = await site.cli("release", "add", version, "--from-url", mirror.url, "--images")
    assert "lists no archive of images" in with_images.error(2)
    mirror.files[f"/release/{version}/install.sh"] = b"<html>Sign in</html>"
    assert "is not a shell script" in (await add(site, mirror, version)).error(2)


def test_the_default_sources_are_the_official_layouts():
    url = sources.download_url(sources.OFFICIAL["kubeadm"], "v1.34.3", "arm64", "kubelet")
    assert url == "https://dl.k8s.io/release/v1.34.3/bin/linux/arm64/kubelet"
    url = sources.folder_url(sources.OFFICIAL["k3s"], "v1.34.3+k3s1")
    assert url == "https://github.com/k3s-io/k3s/releases/download/v1.34.3%2Bk3s1"
    url = sources.installer_url(sources.OFFICIAL["rke2"], "v1.34.3+rke2r1")
    assert url == "https://raw.githubusercontent.com/rancher/rke2/v1.34.3%2Brke2r1/install.sh"


def publish_runtime(mirror, source):
    for name, choices in sources.runtime_urls(source, "/release", "amd64").items():
        url, listing = choices[-1]
        line = f"{hashlib.sha256(name.encode()).hexdigest().upper()}  {url.rpartition('/')[2]}"
        mirror.files[listing] = f"-----BEGIN PGP SIGNED MESSAGE-----\r\n\r\n{'0' * 64}  other\r\n{line}\r\n".encode()


async def test_a_runtime_is_taken_in_its_makers_layout_and_one_that_was_asked_for_must_be_there(site, mirror):
    publish_runtime(mirror, sources.RuntimeSource(containerd="1.7.9"))
    words = ("release", "add", mirror.publish(), "--from-url", mirror.url)
    assert "containerd-2.0.0-linux-amd64.tar.gz.sha256sum" in (await site.cli(*words, "--containerd", "2.0.0")).error(2)
    assert (await site.cli(*words, "--containerd", "v1.7.9")).code == 0
    release = await site.get(KubernetesRelease, mirror.version)
    runc = f"{mirror.url}/opencontainers/runc/releases/download/v{sources.RuntimeSource.runc}/runc.amd64"
    assert release.artifact("runc", "amd64").url == runc
    assert release.artifact("containerd", "amd64").sha256 == hashlib.sha256(b"containerd").hexdigest()
    assert release.artifact("containerd", "arm64") is None


async def test_the_hub_registers_a_needed_release_from_where_the_newest_came(site, mirror):
    publish_runtime(mirror, sources.RuntimeSource(runc="1.1.1"))
    await site.cli("release", "add", mirror.publish(), "--from-url", mirror.url, "--runc", "1.1.1")
    newest = await site.get(KubernetesRelease, mirror.version)
    caches = Caches(site.client)
    registrar = Registrar(Context(site.client, caches, Recorder(site.client, "test"), str), None)
    async with running(caches.releases.run()):
        await caches.releases.wait_synced()
        assert "There is no kubeadm and kubelet v1.19.9" in await registrar.ensure_release("1.19.9")
        mirror.version = "v1.19.8"
        assert await registrar.ensure_release(mirror.publish()) == ""
    made = await site.get(KubernetesRelease, "v1.19.8")
    assert made.artifact("kubelet", "amd64").sha256 == mirror.checksum("amd64", "kubelet")
    assert made.artifact("runc", "amd64") == newest.artifact("runc", "amd64")
