"""What every command promises: documents, dry runs, second runs, exit codes and one-line errors."""

import json
import shutil
import subprocess
import sys
import uuid

import pytest
import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.pools import HostGrant, HostPool
from hostward.api.releases import KubernetesRelease
from hostward.api.tokens import JoinToken
from hostward.kube.events import Event
from tests.support.hub import environment, free_port, hostward
from tests.support.hub_site import CLOUD_CONFIG
from tests.support.simulated_host import State
from tests.support.small_disk import small_disk
from tests.support.waiting import eventually

NOUNS = ["token", "host", "cluster", "release", "machine", "grant", "pool"]


@pytest.fixture
def cloud_config(tmp_path):
    (tmp_path / "user-data").write_text(CLOUD_CONFIG)
    return tmp_path / "user-data"


def writes_by_the_administrator(hub):
    entries = map(json.loads, (hub.data_dir / "logs/audit.log").read_text().split("\n")[:-1])
    return {entry["auditID"] for entry in entries if "dryRun=All" not in entry["requestURI"]}


async def test_every_list_is_a_table_or_whole_resources(site, mirror):
    await site.open_for_machines()
    simulated = await site.enrol()
    await site.machine()
    await site.cli("release", "add", mirror.publish(), "--from-url", mirror.url)
    token = await site.token()
    names = [token.name, simulated.name, "edge", mirror.version, "m", site.team, "default"]
    for noun, name in zip(NOUNS, names, strict=True):
        assert name in [line.split()[0] for line in (await site.cli(noun, "list")).out.splitlines()]
        assert name in [item["metadata"]["name"] for item in (await site.cli(noun, "list", "-o", "json")).json()]
        items = yaml.safe_load((await site.cli(noun, "list", "-o", "yaml")).out)
        assert all({"apiVersion", "kind"} <= item.keys() for item in items)
    assert f"{site.team} " in (await site.cli("machine", "list", "-A")).out
    shown = (await site.cli("host", "show", simulated.name, "-o", "json")).json()
    assert shown["spec"]["publicKey"] == simulated.stored_key


async def test_an_empty_list_is_an_empty_document_or_the_next_step(site):
    for words in ["cluster", "list"], ["machine", "list"], ["pool", "list"]:
        assert (await site.cli(*words, "-o", "json")).json() == []
        assert f"hostward {words[0]} " in (await site.cli(*words)).out
    assert (await site.cli("host", "list", "-l", site.selector, "-o", "json")).json() == []


async def test_dry_runs_print_manifests_that_the_store_accepts(site, hub, kubectl, mirror, cloud_config):
    await site.open_for_machines()
    commands = [
        ["token", "create", "--label", f"{site.team}=1.10", "--label", "yes=no"],
        ["grant", "create", f"{site.team}-2", "-l", "rack in (04,5),!broken"],
        ["pool", "create", "p", "-l", "gpu=true"],
        ["release", "add", mirror.publish(), "--from-url", mirror.url],
        ["cluster", "add", "other", "--cluster-kubeconfig", hub.kubeconfig],
        ["machine", "create", "--cluster", "edge", "--count", "2", "--bootstrap", cloud_config],
    ]
    before, documents = writes_by_the_administrator(hub), []
    for words in commands:
        documents.append((await site.cli(*words, "--dry-run", "-o", "yaml")).out)
        assert (await site.cli(*words, "--dry-run", "-o", "json")).json()["kind"]
    assert writes_by_the_administrator(hub) == before

    created = await kubectl("create", "--validate=strict", "--dry-run=server", "-f", "-", given="---\n".join(documents))
    assert len(created.splitlines()) == 10


async def test_no_dry_run_writes_to_the_store(site, hub, mirror, cloud_config):
    await site.open_for_machines()
    failed, pending = await site.enrol(), await site.enrol(approve=False)
    failed.install_ends = State.FAILED
    await site.machine()
    await site.reaches(HostwardMachine, "m", "InstallFailed")
    await site.cli("release", "add", mirror.publish(), "--from-url", mirror.url)
    await site.change(Host, pending.name, spec={"dirty": True, "claimID": "c"})
    commands = [
        ["token", "create"],
        ["token", "delete", (await site.token()).name],
        *(["host", verb, pending.name] for verb in ("approve", "revoke", "release")),
        *(["host", verb, failed.name] for verb in ("retry", "retire")),
        ["cluster", "add", "other", "--cluster-kubeconfig", hub.kubeconfig],
        ["cluster", "delete", "edge"],
        ["release", "add", mirror.version, "--from-url", mirror.url],
        ["release", "delete", mirror.version],
        ["machine", "create", "--cluster", "edge", "--bootstrap", cloud_config],
        *(["machine", verb, "m"] for verb in ("retry", "delete")),
        *(["grant", verb, site.team] for verb in ("create", "delete")),
        *(["pool", verb, "default"] for verb in ("create", "delete")),
    ]
    before = writes_by_the_administrator(hub)
    for words in commands:
        result = await site.cli(*words, "--dry-run", typed="")
        assert (result.code, "would" in result.out.lower()) == (0, True), (words, result)
    assert writes_by_the_administrator(hub) == before
    await site.cli("pool", "create", "real")
    await eventually(lambda: writes_by_the_administrator(hub) > before)


async def test_every_change_can_be_made_twice(site, hub, mirror, cloud_config):
    async def twice(*words):
        results = [await site.cli(*words) for _ in range(2)]
        assert [result.code for result in results] == [0, 0], results
        return results[1]

    simulated, token = await site.enrol(approve=False), await site.token()
    await twice("host", "approve", "-l", site.selector)
    assert "Kept" in (await twice("grant", "create", site.team, "-l", site.selector)).out
    assert (await twice("pool", "create", "default", "-o", "json")).json()["kind"] == "HostPool"
    assert "Kept" in (await twice("release", "add", mirror.publish(), "--from-url", mirror.url)).out
    added = await twice("cluster", "add", "edge", "--cluster-kubeconfig", hub.kubeconfig, "-o", "json")
    assert added.json()["status"]["version"].startswith("v1.")
    create = ["machine", "create", "m", "--cluster", "edge", "--bootstrap", cloud_config]
    await twice(*create, "--no-wait")
    await site.register_node()
    assert (await twice(*create, "-o", "json")).json()["status"]["node"] == simulated.name
    await twice("machine", "retry", "m")
    await twice("host", "retry", simulated.name)
    assert len(simulated.got("task")) == 1

    await twice("machine", "delete", "m")
    await twice("host", "revoke", simulated.name)
    assert (await twice("host", "retire", simulated.name, "-o", "json")).json()["retired"] is False
    deleted = [
        ("cluster", HostwardCluster, "edge"),
        ("pool", HostPool, "default"),
        ("grant", HostGrant, site.team),
        ("release", KubernetesRelease, mirror.version),
        ("token", JoinToken, token.name),
    ]
    for noun, cls, name in deleted:
        await twice(noun, "delete", name)
        await site.gone(cls, name)
    await site.gone(Secret, "edge-kubeconfig")
    about = f"involvedObject.name={simulated.name},reason=Retired"
    assert "by hostward-admin" in (await site.client.list(Event, fields=about))[0].message


async def test_creating_again_with_another_selector_replaces_it(site):
    await site.cli("pool", "create", "p", "-l", "a=1,b")
    assert "Changed" in (await site.cli("pool", "create", "p", "-l", "c=2")).out
    assert str((await site.get(HostPool, "p")).spec.selector) == "c=2"
    await site.cli("pool", "create", "p")
    assert str((await site.get(HostPool, "p")).spec.selector) == ""


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("token create --ttl soon", "not a duration"),
        ("token create --ttl 0", "at least 1s"),
        ("token create --label rack", "key=value"),
        ("host approve", "--selector"),
        ("host approve nobody", "hostward host list"),
        ("host show ../x", "cannot name a host"),
        ("host revoke a/b", "There is no host"),
        ("host list -l a=b=c", "not a valid value"),
        ("grant create g --team hostward-system", "no grant may name hostward-system"),
        ("grant create g --team hostward-system --dry-run", "no grant may name hostward-system"),
        ("pool create Big", "cannot name a pool"),
        ("pool create p -n no-such-team", "kubectl create namespace no-such-team"),
        ("pool list -n a/b", "cannot name a team"),
        ("pool list --context other", "no context named"),
        ("pool list --kubeconfig /no/such/file", "There is no kubeconfig"),
        ("cluster add c --cluster-kubeconfig /no/such/file", "There is no kubeconfig"),
        ("release add 1.34", "all three numbers"),
        ("release add 1.34.3 --from-url ftp://127.0.0.1", "--from-url"),
        ("machine create --cluster none", "There is no cluster none"),
        ("machine retry none", "There is no machine none"),
    ],
)
async def test_bad_input_is_one_line_and_exit_code_2(site, line, words):
    assert words in (await site.cli(*line.split())).error(2)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--data-dir d --kubeconfig k", "one store"),
        ("--advertise 0.0.0.0", "--bind"),
        ("--advertise https://127.0.0.1:1", "no scheme"),
        ("--context c", "needs --kubeconfig"),
    ],
)
async def test_a_hub_refuses_flags_that_make_no_sense(tmp_path, line, words):
    assert words in (await hostward(tmp_path, "hub", *line.split())).error(2)


@pytest.mark.parametrize(
    "line", ["nonsense", "host nonsense", "token create --uses 0", "host list -o xml", "host list -n"]
)
async def test_bad_usage_is_exit_code_2(tmp_path, line):
    result = await hostward(tmp_path, *line.split())
    assert (result.code, result.out) == (2, "")
    assert result.err.splitlines()[-1].startswith("Error: ")


async def test_a_failed_install_is_exit_code_1_and_one_of_two_is_3(site, cloud_config):
    await site.open_for_machines()
    good, bad = await site.enrol(), await site.enrol()
    bad.install_ends = State.FAILED
    create = ["machine", "create", "--cluster", "edge", "--bootstrap", cloud_config]
    await site.cli(*create, "m", "--count", "2", "--no-wait")
    holder = (await site.until(Host, good.name, lambda host: host.spec.machine)).spec.machine
    await site.register_node(holder.name)

    partly = await site.cli(*create, "m", "--count", "2")
    assert partly.code == 3
    assert f"node {good.name} is Ready" in partly.out
    assert "step 1 of 1 (work), exit 1" in partly.err
    assert (await site.cli("host", "retry", bad.name)).code == 1
    late = await site.cli(*create, "third", "--timeout", "1s")
    assert late.code == 1
    assert "Not done after 1s" in late.err.splitlines()[-1]


def write_dead_kubeconfig(hub, path):
    document = yaml.safe_load(hub.kubeconfig.read_text())
    document["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{free_port()}"
    path.write_text(yaml.safe_dump(document))


async def test_a_local_hub_that_is_silent_on_a_full_disk_is_named_with_that_cause(hub, tmp_path):
    async def error():
        return (await hostward(tmp_path, "host", "list", "--kubeconfig", tmp_path / "link/kubeconfig")).error(1)

    with small_disk(tmp_path / "data", 8) as disk:
        (tmp_path / "link").symlink_to(disk.path)
        write_dead_kubeconfig(hub, disk.path / "kubeconfig")
        assert "Is the hub running?" in await error()  # no hub's folder, so its room is beside the point
        shutil.copy(hub.data_dir / "hostward-format", disk.path)
        assert f"The disk of {disk.path} is nearly full: 7 MiB are free, and it should have 128." in await error()


def test_an_embedded_hub_reports_its_free_space(hub):
    assert hub.metric("hostward_data_free_bytes") == pytest.approx(shutil.disk_usage(hub.data_dir).free, rel=0.2)


async def test_with_the_hub_down_every_noun_says_so_in_one_line(hub, tmp_path):
    write_dead_kubeconfig(hub, tmp_path / "config")
    for words in [*([noun, "list"] for noun in NOUNS), ["token", "create"], ["host", "retire", "h"]]:
        result = await hostward(tmp_path, *words, "--kubeconfig", tmp_path / "config")
        assert "connection refused. Is the hub running?" in result.error(1)


def test_the_program_finds_this_users_hub_by_itself_and_no_others(hub, tmp_path):
    def run(home):
        command = [sys.executable, "-m", "hostward", "grant", "list"]
        return subprocess.run(command, env=environment(home), capture_output=True, text=True, timeout=60)

    found, lost = run(hub.home), run(tmp_path)
    assert (found.returncode, found.stderr) == (0, "")
    assert "\ndefault " in found.stdout
    assert (lost.returncode, lost.stderr.count("\n")) == (1, 1)
    assert "No hub was found" in lost.stderr


async def test_in_a_terminal_nothing_is_destroyed_without_a_yes(site, hub, mirror):
    await site.open_for_machines()
    simulated, token = await site.enrol(), await site.token()
    await site.machine()
    await site.cli("release", "add", mirror.publish(), "--from-url", mirror.url)
    targets = {"token": token.name, "cluster": "edge", "machine": "m", "grant": site.team, "pool": "default"}
    commands = [[noun, "delete", name] for noun, name in {**targets, "release": mirror.version}.items()]
    before = writes_by_the_administrator(hub)
    for words in [*commands, ["host", "revoke", simulated.name], ["host", "retire", simulated.name]]:
        for typed in "\n", "no\n":
            result = await site.cli(*words, typed=typed)
            assert (result.code, "[y/N]" in result.err) == (1, True), words
    assert writes_by_the_administrator(hub) == before

    assert (await site.cli("token", "delete", token.name, typed="Y\r\n")).code == 0
    assert (await site.cli("grant", "delete", site.team, "--yes", typed="")).err == ""
    assert await site.get(JoinToken, token.name) is await site.get(HostGrant, site.team) is None


async def test_hosts_whose_long_names_differ_only_at_the_end_get_machines_of_different_names(site):
    await site.open_for_machines()
    names = set()
    for end in "12":
        host = site.team.ljust(62, "a") + end
        await site.cli("host", "add", host, "--guid", uuid.uuid4(), "--no-token")
        done = await site.cli("machine", "create", "--cluster", "edge", "--host", host, "--dry-run", "-o", "yaml")
        names.add(yaml.safe_load(done.out)["metadata"]["name"])
    assert [len(name) for name in names] == [63, 63]
