"""Workers, from 1.33.4 to 1.34.3."""

import hashlib
import os
from datetime import UTC, datetime, timedelta

import pytest

from hostward.lab import images
from tests.support.hub import with_defaults
from tests.support.lab_site import (
    AGENT,
    SCRATCH,
    assert_as_before,
    condition,
    disk,
    gate,
    open_gate,
    output_of,
    runs,
    until,
)
from tests.support.workloads import deploy, marks, pods

pytest_plugins = ["tests.support.lab_site"]

OLD, NEW = "v1.33.4", "v1.34.3"
QUICK = {"--name": "u", "--notice-period": "0s", "--timeout": "3m"}


@pytest.fixture
def join(site):
    """`join(2)` makes that many nodes of the old version."""

    def make(count):
        hosts = [site.shared_host(f"host-{number + 1}") for number in range(count)]
        for host in hosts:
            site.create(host, "--version", OLD, "--no-wait", name=host.name)
        site.lab.hub_kubectl("wait", "--for=condition=Ready", "hostwardmachines", "--all", "--timeout=3m")
        return hosts

    yield make
    site.lab.hub.start()
    site.lab.start_cluster_api()
    site.hostward("upgrade", "delete", "u", "--force", "--yes")


def start(site, *flags, **options):
    return site.hostward("upgrade", "start", *with_defaults(flags, QUICK), **options)


def watch(site, **options):
    return site.hostward("upgrade", "status", "u", "--watch", "--timeout", "3m", **options)


def versions(site):
    return [node["status"]["nodeInfo"]["kubeletVersion"] for node in site.lab.get("nodes")["items"]]


def states(site):
    return [node["state"] for node in site.lab.hostward_json("upgrade", "status", "u")["nodes"]]


def reaches(site, reason):
    def check():
        ready = condition(site.lab.hub_get("clusterupgrade", "u"))
        assert ready["reason"] == reason, ready
        return ready["message"]

    return until(check)


def hold_kubelet(site, host):
    """The next start of its kubelet waits at the gate."""
    host.write(f"{SCRATCH}/gate", "\n".join(gate()))
    add_to_kubelet(site, host, f"ExecStartPre=/bin/sh {SCRATCH}/gate")


def add_to_kubelet(site, host, setting):
    path = "/etc/systemd/system/kubelet.service.d/zz-test.conf"
    host.write(path, f"[Service]\n{setting}\n")
    host.run("systemctl", "daemon-reload")
    site.afterwards.callback(host.sh, f"rm -f {path}; systemctl daemon-reload")
    return path


def script(tmp_path, *lines):
    (path := tmp_path / "patch.sh").write_text("\n".join(lines))
    return "--script", path


@pytest.mark.extended
def test_workers_are_upgraded_one_by_one_within_a_budget_and_still_come_back_clean(site, join):
    before = disk(site.shared_host("host-1"))
    first, second = join(2)
    app = deploy(site, replicas=2, budget=1)
    start(site, NEW)

    assert versions(site) == [NEW, NEW]
    assert [site.machine(host.name)["spec"]["version"] for host in (first, second)] == [NEW, NEW]
    one, two = site.lab.hostward_json("upgrade", "status")["nodes"]
    assert one["endedAt"] <= two["startedAt"]
    assert [pod["spec"]["nodeName"] for pod in pods(site, app)] == [first.name] * 2
    assert [marks(site, host.name) for host in (first, second)] == [(False, [])] * 2
    site.delete("--no-drain", name=first.name)
    assert_as_before(first, before)


@pytest.mark.extended
def test_a_budget_is_named_in_the_plan_and_one_that_comes_later_ends_the_drain_with_nothing_forced(site, join):
    (first,) = join(1)
    app = deploy(site, budget=1)
    site.create(site.shared_host("host-2"), name="other")
    site.lab.kubectl("cordon", "host-2")
    until(lambda: f"budget default/{app} allows no" in site.hostward("upgrade", "plan", NEW, check=False).stdout)
    assert (start(site, NEW, check=False).returncode, site.lab.hub_get("clusterupgrade", "u")) == (1, None)

    site.lab.kubectl("delete", "pdb", app)
    start(site, NEW, "--notice-period", "10m", "--drain-timeout", "3s", "--no-wait")
    until(lambda: marks(site, first.name)[1])
    site.lab.kubectl("create", "pdb", app, f"--selector=app={app}", "--min-available=1")
    site.lab.kubectl("label", "pdb", app, f"app={app}")
    (before,) = pods(site, app)
    halted = start(site, NEW, check=False)

    assert (halted.returncode, f"budget default/{app}" in halted.stdout) == (3, True)
    until(lambda: marks(site, first.name) == (False, []))
    (after,) = pods(site, app)
    assert (after["metadata"]["uid"], after["metadata"].get("deletionTimestamp")) == (before["metadata"]["uid"], None)
    assert versions(site) == [OLD, NEW]


@pytest.mark.slow
def test_one_node_with_a_budget_is_upgraded_on_consent_with_its_api_and_the_hub_away(site, join):
    (host,) = join(1)
    app = deploy(site, budget=1)
    assert "--allow-downtime" in start(site, NEW, check=False).stdout
    hold_kubelet(site, host)
    start(site, NEW, "--allow-downtime", "--no-wait")
    until(lambda: runs(host))
    site.lab.hub.kill()
    site.lab.stop_cluster_api()
    open_gate(host)
    until(lambda: host.sh("/proc/$(systemctl show --value -p MainPID kubelet)/exe --version") == f"Kubernetes {NEW}")

    site.lab.hub.start()
    reaches(site, "ClusterNotReady")
    site.lab.start_cluster_api()
    watch(site)
    assert (versions(site), runs(host), len(pods(site, app))) == ([NEW], 1, 1)
    assert marks(site, host.name) == (False, [])


@pytest.mark.slow
def test_a_wrong_checksum_halts_it_with_the_nodes_untouched(site, join):
    first, second = join(2)
    served = site.lab.mirror_dir / f"{NEW}/bin/linux/{images.architecture()}/kubelet"
    size = served.stat().st_size
    with served.open("ab") as file:
        file.write(b"x")
    try:
        wrong = hashlib.sha256(served.read_bytes()).hexdigest()
        halted = start(site, NEW, check=False)
        until(lambda: states(site) == ["Failed"] * 2)
    finally:
        os.truncate(served, size)
    assert (halted.returncode, wrong[:12] in output_of(halted), "not touched" in output_of(halted)) == (1, True, True)
    assert (versions(site), marks(site, first.name)) == ([OLD, OLD], (False, []))

    site.lab.kubectl("cordon", second.name)
    site.hostward("upgrade", "retry", "u")
    assert (versions(site), marks(site, second.name)) == ([NEW, NEW], (True, []))
    assert "has run already" in start(site, NEW).stdout


@pytest.mark.extended
def test_a_worker_whose_new_kubelet_does_not_come_up_gets_the_old_one_back(site, join):
    first, _ = join(2)
    config = first.read("/var/lib/kubelet/config.yaml")
    path = add_to_kubelet(site, first, f"ExecStartPre=/bin/sh -c 'kubelet --version | grep {OLD}'")
    halted = start(site, NEW, "--node-timeout", "30s", check=False)
    assert (halted.returncode, "did not come up" in output_of(halted)) == (1, True)

    until(lambda: states(site) == ["Failed", "Prepared"])
    assert (versions(site), marks(site, first.name)) == ([OLD, OLD], (False, []))
    assert (first.sh("kubeadm version -o short"), first.read("/var/lib/kubelet/config.yaml")) == (OLD, config)
    site.run_pod(first.name)
    first.sh(f"rm {path}; systemctl daemon-reload")
    start(site, NEW, "--evict-unmanaged-pods", "--no-wait")
    site.hostward("upgrade", "retry", "u")
    assert versions(site) == [NEW, NEW]


@pytest.mark.slow
def test_after_a_power_cut_no_second_host_starts_and_the_first_finishes_when_it_is_back(site, join):
    first, second = join(2)
    hold_kubelet(site, first)
    start(site, NEW, "--node-timeout", "15s", "--max-failed", "1", "--no-wait")
    until(lambda: runs(first))
    first.sh(f"touch {SCRATCH}/go; sed -i '1i [ -e {SCRATCH}/go ] && exit' {SCRATCH}/gate")
    first.power_cut()
    try:
        assert f"still out of service: {first.name}" in reaches(site, "NodesOutOfService")
        assert (versions(site)[1], marks(site, second.name)) == (OLD, (False, []))
    finally:
        first.power_on()
    reaches(site, "Succeeded")
    assert versions(site) == [NEW, NEW]
    assert marks(site, first.name) == (False, [])


@pytest.mark.slow
def test_a_script_runs_once_a_host_and_reboots_it_with_the_hub_and_the_agent_killed_on_the_way(site, join, tmp_path):
    first, second = hosts = join(2)
    boots = [host.boot_id() for host in hosts]
    open_gate(second)
    start(site, *script(tmp_path, *gate(), 'echo "$HOSTWARD_NODE is patched"'), "--reboot", "--no-wait")
    until(lambda: runs(first))
    site.lab.hub.kill()
    with first.rebooting():
        open_gate(first)
    assert marks(site, first.name)[1][0]["reason"] == "Upgrade"
    first.sh(f"systemctl kill --signal KILL {AGENT}")
    site.lab.hub.start()
    watch(site)

    for host, boot in zip(hosts, boots, strict=True):
        assert (runs(host), host.boot_id() != boot, marks(site, host.name)) == (1, True, (False, []))
        assert f"exit 0\n      {host.name} is patched" in site.hostward("upgrade", "logs", "u", host.name).stdout
        assert "is patched" in host.sh("cat /usr/local/lib/hostward-upgrade/scripts/u-*")


@pytest.mark.extended
def test_a_script_that_its_agent_dies_in_is_not_run_again_unasked(site, join, tmp_path):
    first, second = join(2)
    start(site, *script(tmp_path, *gate()), "--no-wait")
    until(lambda: runs(first))
    first.sh(f"systemctl kill --signal KILL {AGENT}")
    assert "run the script" in reaches(site, "FailureBudget")
    until(lambda: marks(site, first.name) == (False, []))
    assert (runs(first), runs(second)) == (1, 0)


@pytest.mark.slow
def test_an_agent_declines_a_task_that_reaches_it_after_the_window_has_closed(site, join, tmp_path):
    first, second = join(2)
    closes = (datetime.now(UTC) + timedelta(seconds=110)).replace(second=0, microsecond=0)
    window = f"{closes - timedelta(hours=1):%H:%M}-{closes:%H:%M} UTC"
    start(site, *script(tmp_path, *gate()), "--window", window, "--notice-period", "10s", "--no-wait")
    until(lambda: states(site)[0] == "Draining")  # the check before the drain needs the agent
    first.sh(f"systemctl kill --signal STOP {AGENT}")  # the hub takes some time to miss it
    try:
        until(lambda: states(site)[0] == "Upgrading")
        until(lambda: datetime.now(UTC) > closes)
    finally:
        first.sh(f"systemctl kill --signal CONT {AGENT}")

    until(lambda: states(site) == ["Prepared", "Pending"])
    assert "The window had closed" in site.hostward("upgrade", "logs", "u", first.name).stdout
    reaches(site, "OutsideWindow")
    assert (runs(first), runs(second), marks(site, first.name)) == (0, 0, (False, []))
