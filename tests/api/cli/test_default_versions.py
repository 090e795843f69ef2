"""The default Kubernetes version and the default runtime, from a local server in the makers' layout."""

import contextlib
import hashlib

import pytest

from hostward.api.machines import HostwardMachine
from hostward.api.names import DEFAULT_VERSION
from hostward.api.releases import NEWEST_CHECKED_MINOR, KubernetesRelease
from hostward.base.supervise import running
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.registrar import OFF, Registrar
from hostward.install.downloads import release_sources as sources
from hostward.kube.events import Recorder
from hostward.wire import link_pb2 as pb
from tests.support.hub import free_port
from tests.support.objects import release
from tests.support.simulated_host import State
from tests.support.waiting import eventually

CHECKED, UNCHECKED = f"v1.{NEWEST_CHECKED_MINOR}.5", f"v1.{NEWEST_CHECKED_MINOR + 1}.2"
LAST_CHECKED = f"/release/stable-1.{NEWEST_CHECKED_MINOR}.txt"
PRESENT = sources.RuntimeSource()


def publish(mirror, *versions):
    for mirror.version in versions:
        mirror.publish()


def publish_runtime(mirror, source, architectures=("amd64", "arm64")):
    for architecture in architectures:
        for choices in sources.runtime_urls(source, "/release", architecture).values():
            url, listing = choices[-1]
            line = f"{hashlib.sha256(url.encode()).hexdigest()}  {url.rpartition('/')[2]}\n"
            mirror.files[listing] = mirror.files.get(listing, b"") + line.encode()


def refuse_runtime(mirror, architecture):
    for choices in sources.runtime_urls(PRESENT, "/release", architecture).values():
        for _, listing in choices:
            mirror.files.setdefault(listing, 403)


def add(site, mirror, version, *flags):
    return site.cli("release", "add", version, "--from-url", mirror.url, *flags)


async def runc_of(site, version):
    runtime = sources.runtime_of(await site.get(KubernetesRelease, version))
    return sources.runtime_source_of(runtime).runc


@contextlib.asynccontextmanager
async def registrar_for(site, source):
    caches = Caches(site.client)
    async with running(caches.releases.run()):
        await caches.releases.wait_synced()
        yield Registrar(Context(site.client, caches, Recorder(site.client, "test"), str), source)


@pytest.mark.parametrize(
    ("markers", "chosen"),
    [
        ({"/release/stable.txt": "v1.35.9\r\n"}, "v1.35.9"),
        ({"/release/stable.txt": UNCHECKED, LAST_CHECKED: CHECKED}, CHECKED),
        ({LAST_CHECKED: CHECKED}, CHECKED),
        ({"/release/stable.txt": UNCHECKED}, "v1.34.10"),
        ({"/release/stable.txt": "v1.35.77"}, "v1.34.10"),
        ({"/release/stable.txt": "<html>Sign in</html>"}, "v1.34.10"),
        ({}, "v1.34.10"),
    ],
    ids=["stable", "capped", "only the cap", "only newer", "not mirrored", "a page", "no marker"],
)
async def test_the_default_is_the_stable_version_up_to_the_checked_minor(site, mirror, markers, chosen):
    publish(mirror, "v1.34.10", "v1.34.9", "v1.35.0-rc.1", "v1.35.9", CHECKED, UNCHECKED)
    for version in "v1.34.10", "v1.35.0-rc.1", "v1.34.9":
        await add(site, mirror, version)
    mirror.files |= {path: text.encode() for path, text in markers.items()}
    async with registrar_for(site, None) as registrar:
        assert (await registrar.default_version("amd64")).version == chosen
    assert await site.get(KubernetesRelease, chosen)


@pytest.mark.parametrize("is_off", [True, False], ids=["turned off", "unreachable"])
async def test_an_offline_hub_takes_the_newest_release_for_the_hosts_architecture(site, is_off):
    for version in "v1.30.1", "v1.33.4", "v1.32.9":
        await site.client.create(release(version))
    async with registrar_for(site, OFF if is_off else f"http://127.0.0.1:{free_port()}") as registrar:
        assert (await registrar.default_version("amd64")).version == "v1.33.4"
        none = await registrar.default_version("arm64")
    assert (none.version, "hostward release add VERSION" in none.why) == ("", True)


async def test_a_stable_version_that_cannot_be_registered_is_waited_for(site, mirror):
    publish(mirror, CHECKED)
    mirror.files["/release/stable.txt"] = CHECKED.encode()
    refuse_runtime(mirror, "amd64")
    async with registrar_for(site, mirror.url) as registrar:
        none = await registrar.default_version("amd64")
    assert (none.version, "HTTP 403" in none.why) == ("", True)


async def test_a_cluster_keeps_the_version_that_it_began_with_when_a_newer_one_comes(site, mirror):
    publish(mirror, "v1.33.4", "v1.35.9", CHECKED)
    for version in "v1.35.9", "v1.33.4":
        await add(site, mirror, version)
    await site.open_pool()
    host = await site.enrol(nics=[pb.Nic(name="eth0", addresses=["127.0.8.1/24"])])
    host.install_ends = State.RUNNING
    create = ("cluster", "create", "shop", "--hosts", host.name, "--no-wait")
    assert (await site.cli(*create)).code == 0

    (task,) = await eventually(lambda: host.got("task"))
    assert any(step.download.url.endswith("/v1.35.9/bin/linux/amd64/kubelet") for step in task.steps)
    assert any(b"kubernetesVersion: v1.35.9" in step.write_file.content for step in task.steps)
    await add(site, mirror, CHECKED)
    assert "cluster shop exists" in (await site.cli(*create)).out
    (machine,) = await site.client.list(HostwardMachine, site.team)
    assert (machine.spec.version, machine.metadata.annotations[DEFAULT_VERSION]) == (None, "v1.35.9")


async def test_the_stored_kubeadm_file_is_checked_for_the_chosen_version(site, mirror, tmp_path):
    publish(mirror, "v1.32.9")
    await add(site, mirror, "v1.32.9")
    await site.open_pool()
    host = await site.enrol(nics=[pb.Nic(name="eth0", addresses=["127.0.8.2/24"])])
    (tmp_path / "k").write_text("kind: KubeletConfiguration\nmergeDefaultEvictionSettings: true\n")
    made = await site.cli("cluster", "create", "shop", "--hosts", host.name, "--kubeadm-config", tmp_path / "k")
    assert "line 2: mergeDefaultEvictionSettings needs Kubernetes 1.33" in made.out + made.err
    assert (made.code, host.got("task")) == (1, [])


async def test_a_refusal_is_not_taken_for_a_source_with_no_runtime(site, mirror):
    version = mirror.publish()
    refuse_runtime(mirror, "amd64")
    assert "HTTP 403" in (await add(site, mirror, version)).error(2)
    assert await site.get(KubernetesRelease, version) is None
    assert (await add(site, mirror, version, "--no-runtime")).code == 0


async def test_an_object_store_may_refuse_what_it_lacks_while_it_serves_the_rest(site, mirror):
    publish_runtime(mirror, PRESENT, ["amd64"])
    for architecture in "amd64", "arm64":
        refuse_runtime(mirror, architecture)
    added = await add(site, mirror, mirror.publish())
    assert "no container runtime for arm64" in added.err
    assert await runc_of(site, mirror.version) == PRESENT.runc


async def test_a_mirror_with_only_a_part_of_the_runtime_is_refused(site, mirror):
    publish_runtime(mirror, sources.RuntimeSource(runc="1.0.0"))
    assert f"v{PRESENT.runc}/runc.sha256sum" in (await add(site, mirror, mirror.publish())).error(2)


async def test_an_earlier_default_runtime_is_used_only_until_the_mirror_has_the_present_one(site, mirror):
    publish(mirror, "v1.33.4", "v1.34.3", "v1.35.9")
    publish_runtime(mirror, sources.EARLIER_DEFAULT)
    assert "only an earlier runtime" in (await add(site, mirror, "v1.33.4")).err
    async with registrar_for(site, None) as registrar:
        assert await registrar.ensure_release("v1.34.3") == ""
        publish_runtime(mirror, PRESENT)
        assert await registrar.ensure_release("v1.35.9") == ""
    earlier = sources.EARLIER_DEFAULT.runc
    assert [await runc_of(site, each) for each in ("v1.33.4", "v1.34.3", "v1.35.9")] == [earlier, earlier, PRESENT.runc]
