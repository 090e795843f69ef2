"""`hostward fetch`. The releases come from a stand-in for their makers' sites, with only kubeadm being real."""

import asyncio
import contextlib
import functools
import hashlib
import http.server
import json
import ssl
import threading
import urllib.request

import pytest

from hostward.api.releases import KubernetesRelease
from hostward.install import programs
from hostward.install.downloads.download_cache import this_architecture
from hostward.install.downloads.release_sources import RuntimeSource, find_release, name_of, runtime_urls
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.store import CACHE

VERSIONS = ("v1.34.3", "v1.34.3+k3s1", "v1.34.3+rke2r1")
ARCHITECTURES = ("amd64", "arm64")
DIRECT = urllib.request.ProxyHandler({})


@contextlib.contextmanager
def served(folder):
    """Gives its URL, and the requests that it has had."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.requestline)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", asked
        finally:
            server.shutdown()


@pytest.fixture
async def makers(tmp_path):
    root = tmp_path / "makers"
    kubeadm = await programs.fetch(CACHE, f"kubernetes-node=={programs.KUBERNETES_VERSION}") / "bin/kubeadm"

    def publish(path, listing=None, data=None):
        (file := root / path.lstrip("/")).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(data := data or f"#!{path}".encode())
        if listing:
            with (root / listing.lstrip("/")).open("a") as sums:
                print(hashlib.sha256(data).hexdigest(), file.name, file=sums)

    plain, k3s, rke2 = VERSIONS
    for arch in ARCHITECTURES:
        for name in ("kubeadm", "kubelet", "kubectl"):
            path, is_real = f"{plain}/bin/linux/{arch}/{name}", (name, arch) == ("kubeadm", this_architecture())
            publish(path, f"{path}.sha256", is_real and kubeadm.read_bytes())
        for choices in runtime_urls(RuntimeSource(), "", arch).values():
            publish(*choices[0])
        for name in ("k3s" if arch == "amd64" else f"k3s-{arch}", f"k3s-airgap-images-{arch}.tar.zst"):
            publish(f"{k3s}/{name}", f"{k3s}/sha256sum-{arch}.txt")
        for name in (f"rke2.linux-{arch}.tar.gz", f"rke2-images.linux-{arch}.tar.zst"):
            publish(f"{rke2}/{name}", f"{rke2}/sha256sum-{arch}.txt")
    publish(f"{k3s}/install.sh"), publish(f"{rke2}/install.sh")
    with served(root) as (url, asked):
        yield root, url, asked


async def test_bad_input_is_refused_and_a_file_that_fails_its_checksum_is_not_kept(makers, tmp_path):
    root, url, _ = makers

    def fetch(folder, *flags):
        return hostward(tmp_path, "fetch", folder, "--from-url", url, *flags)

    target = tmp_path / "site"
    assert "holds other files" in (await fetch(root)).error(2)
    assert "Check the version" in (await fetch(target, "--release", "1.99.0")).error(2)
    assert f"{url}/v1.34.3/bin/linux/arm64/kubelet" in (await fetch(target, "--release", "1.34.3", "--dry-run")).out
    (root / "v1.34.3/bin/linux/arm64/kubelet.sha256").unlink()
    assert "--arch amd64" in (await fetch(target, "--release", "1.34.3")).error(2)
    assert not target.exists()

    (root / "v1.34.3+k3s1/k3s").write_text("changed on the way")
    assert "does not match" in (await fetch(target, "--release", "1.34.3+k3s1")).error(1)
    assert list(target.rglob("*k3s")) == []
    assert "to its end" in (await hostward(tmp_path, "hub", "install", "--dry-run", "--offline", target)).error(2)
    for contents, words in ({"format": 1, "build": "other"}, "fetch again"), ({"format": 2}, "Upgrade"):
        (target / "hostward-offline.json").write_text(json.dumps(contents))
        assert words in (await hostward(tmp_path, "hub", "install", "--dry-run", "--offline", target)).error(2)


@pytest.mark.extended
async def test_a_folder_that_was_moved_gives_a_hub_its_store_its_agents_and_its_releases(makers, tmp_path):
    _, url, asked = makers
    words = ["fetch", tmp_path / "here", "--from-url", url, *(f"--release={version}" for version in VERSIONS)]
    first = await hostward(tmp_path, *words)
    assert first.code == 0, first.err
    asked.clear()
    assert (await hostward(tmp_path, *words)).code == 0
    assert [line for line in asked if "sha256" not in line and "install.sh" not in line] == []
    folder = (tmp_path / "here").rename(tmp_path / "over there")
    assert "registry.k8s.io/kube-apiserver:v1.34.3" in (folder / "images.txt").read_text().split()
    before = set(folder.rglob("*"))

    # A proxy that refuses everything stands for the internet, and the hub's own cache is empty.
    with served(tmp_path) as (proxy, attempts), served(folder / "mirror") as (mirror, _), Hub(tmp_path / "hub") as hub:
        hub.variables = dict.fromkeys(("https_proxy", "http_proxy", "HTTPS_PROXY", "HTTP_PROXY"), proxy)
        hub.variables["XDG_CACHE_HOME"] = str(tmp_path / "empty")
        async with site_on(await asyncio.to_thread(hub.start, "--offline", folder)) as site:
            tls = urllib.request.HTTPSHandler(context=ssl.create_default_context(cadata=site.ca))

            def get(url):
                with urllib.request.build_opener(DIRECT, tls).open(url, timeout=60) as response:
                    return response.read()

            for bundle in (f"https://127.0.0.1:{hub.web_port}/agent/{arch}.tar.gz" for arch in ARCHITECTURES):
                assert hashlib.sha256(get(bundle)).hexdigest().encode() == get(f"{bundle}.sha256")
            for version in VERSIONS:
                images = ["--images"] if "+" in version else []
                assert (await site.cli("release", "add", version, "--from-url", mirror, *images)).code == 0
                copies = (await site.get(KubernetesRelease, name_of(version))).spec.artifacts
                originals = (await find_release(version, url, images=bool(images))).spec.artifacts
                assert [(each.name, each.sha256) for each in copies] == [(each.name, each.sha256) for each in originals]
                assert all(hashlib.sha256(get(each.url)).hexdigest() == each.sha256 for each in copies)
    assert (attempts, (tmp_path / "empty").exists(), set(folder.rglob("*"))) == ([], False, before)
