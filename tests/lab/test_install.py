"""From `machine create` to a node, and what is shown when that fails."""

import json

import pytest

from hostward.lab import images
from tests.support.lab_site import (
    JOIN,
    RUNS,
    SCRATCH,
    assert_as_before,
    condition,
    disk,
    gate,
    is_connected,
    main_pid,
    open_gate,
    output_of,
    runs,
    until,
    waits_at_gate,
)

pytest_plugins = ["tests.support.lab_site"]


def provider_id(site, host):
    return f"hostward://{host.name}/{site.host(host.name)['spec']['claimID']}"


def join_by_hand(site, host, node_name):
    """As kubeadm's packages and its manual have it. The programs are where Hostward would put its own."""
    source = f"{site.lab.mirror_url}/v1.33.4/bin/linux/{images.architecture()}"
    for program in ("kubeadm", "kubelet"):
        host.sh(f"curl -fsS -o /usr/local/bin/{program} {source}/{program}; chmod 755 /usr/local/bin/{program}")
    flags = (
        "--config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf "
        f"--bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --node-ip={host.address} $KUBELET_KUBEADM_ARGS"
    )
    unit = f"[Service]\nEnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env\nExecStart=/usr/local/bin/kubelet {flags}\n"
    host.write("/etc/systemd/system/kubelet.service", unit)
    host.write(JOIN[-1], site.join_file(node_name)["content"])
    host.run(*JOIN)


def test_a_host_joins_runs_a_pod_comes_back_clean_and_is_used_again(lab, site, host):
    before = disk(host)
    assert f"node {host.name} is Ready" in site.create(host).stdout
    node, first = lab.get("node", host.name), provider_id(site, host)
    assert node["spec"]["providerID"] == site.machine()["spec"]["providerID"] == first
    assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.34.3"
    assert site.bootstrap_tokens() == []
    assert host.sh("find /etc/kubernetes -type f | sort").split() == [
        "/etc/kubernetes/.enabled-by-hostward",
        "/etc/kubernetes/hostward-last-nameservers",
        "/etc/kubernetes/hostward-resolver.sh",
        "/etc/kubernetes/kubelet.conf",
        "/etc/kubernetes/pki/ca.crt",
    ]
    site.run_pod(host.name)

    assert f"host {host.name} is clean and Available" in site.delete().stdout
    assert site.nodes() == []
    assert_as_before(host, before)
    assert host.sh("ctr -n k8s.io containers ls -q") == ""

    site.create(host, "--version", "1.33.4", name="again")
    node = lab.get("node", host.name)
    assert node["status"]["nodeInfo"]["kubeletVersion"] == "v1.33.4"
    assert node["spec"]["providerID"] == provider_id(site, host) != first
    site.run_pod(host.name)


@pytest.mark.extended
@pytest.mark.parametrize(
    "kubelet_flags",
    [
        pytest.param([], id="with our provider id"),
        pytest.param([{"name": "provider-id", "value": ""}], id="with none"),
    ],
)
def test_a_cloud_config_joins_under_its_own_name_and_its_files_are_put_back(lab, site, host, kubelet_flags):
    before, motd = disk(host), host.read("/etc/motd")
    files = [
        site.join_file("own-name", kubeletExtraArgs=kubelet_flags),
        {"path": "/etc/team/keys/a.key", "content": "team's", "permissions": "0640", "owner": "daemon:adm"},
        {"path": "/etc/motd", "content": "replaced\n", "permissions": "0600"},
    ]
    assert "node own-name is Ready" in site.create(host, *site.cloud_config(JOIN, files=files)).stdout
    assert lab.get("node", "own-name")["spec"]["providerID"] == provider_id(site, host)
    assert host.sh("stat -c '%a %U:%G' /etc/team/keys/a.key") == "640 daemon:adm"
    assert host.read("/etc/motd") == "replaced\n"

    site.delete()
    assert site.nodes() == []
    assert host.read("/etc/motd") == motd
    assert_as_before(host, before)


@pytest.mark.extended
def test_a_failed_step_is_shown_without_its_secrets_and_runs_again_only_when_asked(lab, site, host):
    join, password = site.join_file(host.name), "correct-horse-battery"
    token = json.loads(join["content"])["discovery"]["bootstrapToken"]["token"]
    files = [
        join,
        {"path": "/etc/registry.conf", "content": f"password: {password}\n"},
        {"path": "/etc/hosts", "content": "127.0.0.9 appended\n", "append": True},
    ]
    fails = f"[ -e {SCRATCH}/mended ] || {{ seq 9000; grep token {JOIN[-1]}; cat /etc/registry.conf; exit 7; }}"
    config = site.cloud_config(f"echo run >> {RUNS}", fails, JOIN, files=files)
    failed = site.create(host, *config, check=False)
    assert failed.returncode == 1
    for part in ("(runcmd), exit 7", "  9000\n", "password: [redacted]", "hostward machine retry m"):
        assert part in failed.stderr
    until(lambda: "(runcmd), exit 7" in condition(site.host(host.name))["message"])
    assert "(runcmd), exit 7" in until(lambda: site.events("InstallFailed", "m"))[-1]

    places = {
        "command": output_of(failed),
        "hub log": lab.hub.log(),
        "store": lab.hub_kubectl("get", "hostward,events", "-A", "-o", "json").stdout,
        "journal": host.sh("journalctl --no-pager"),
        "agent's folder": host.sh("cat /var/lib/hostward/tasks/* /var/lib/hostward/record/*"),
    }
    assert [place for place, text in places.items() if password in text or token.split(".")[1] in text] == []

    # A new connection is when a failed task would be handed out again.
    host.sh("systemctl restart hostward-agent")
    until(lambda: is_connected(host))
    host.write(f"{SCRATCH}/mended", "")
    assert site.create(host, *config, check=False).returncode == 1
    assert runs(host) == 1

    assert f"node {host.name} is Ready" in site.hostward("machine", "retry", "m").stdout
    assert runs(host) == 2
    assert host.read("/etc/hosts").count("appended") == 1


@pytest.mark.extended
def test_a_step_that_hangs_is_ended_and_shown_as_timed_out(site, host):
    config = site.cloud_config("echo about to hang", *gate(), files=[site.join_file(host.name)])
    failed = site.create(host, "--step-timeout", "5s", *config, check=False)
    assert failed.returncode == 1
    for part in ("Install timed out at step", "(runcmd)", "about to hang", "Stopped after 5s"):
        assert part in failed.stderr
    assert not waits_at_gate(host)

    open_gate(host)
    site.hostward("host", "retry", host.name, "--no-wait")
    until(lambda: site.install_phases(host) == ["TimedOut", "Succeeded"])
    assert runs(host) == 2


@pytest.mark.extended
@pytest.mark.parametrize("node_name", ["host-1", "own-name"])
def test_an_install_that_failed_after_its_node_had_joined_can_be_retried(lab, site, host, node_name):
    config = site.cloud_config("set -e", JOIN, *gate(), f"test -e {SCRATCH}/mended", files=[site.join_file(node_name)])
    site.create(host, "--no-wait", *config)
    until(lambda: condition(lab.get("node", node_name) or {})["status"] == "True")
    first = lab.get("node", node_name)["metadata"]["uid"]
    open_gate(host)
    until(lambda: condition(site.machine())["reason"] == "InstallFailed")

    host.write(f"{SCRATCH}/mended", "")
    assert f"node {node_name} is Ready" in site.hostward("host", "retry", host.name).stdout
    assert lab.get("node", node_name)["metadata"]["uid"] != first
    site.run_pod(node_name)


@pytest.mark.extended
def test_the_preflight_names_all_that_the_host_lacks_and_changes_nothing(site, host):
    mend = "echo 1 > /proc/sys/net/ipv4/ip_forward; systemctl start containerd"
    site.afterwards.callback(host.sh, mend)
    host.sh("echo 0 > /proc/sys/net/ipv4/ip_forward; systemctl stop containerd")
    before = disk(host)
    failed = site.create(host, "--no-prepare", check=False)
    assert failed.returncode == 1
    for part in ("(preflight)", "No container runtime is running", "Forwarding is off"):
        assert part in failed.stderr
    assert_as_before(host, before)
    assert site.bootstrap_tokens() == []

    host.sh(mend)
    assert f"node {host.name} is Ready" in site.hostward("machine", "retry", "m").stdout


@pytest.mark.extended
@pytest.mark.parametrize("own_name", [False, True], ids=["under the host's name", "under another"])
def test_a_node_that_was_joined_by_hand_is_refused_and_not_harmed(lab, site, own_name):
    host = site.new_host()
    node_name = "by-hand" if own_name else host.name
    join_by_hand(site, host, node_name)
    pod = site.run_pod(node_name)

    def state():
        node, status = lab.get("node", node_name), lab.get("pod", pod)["status"]
        files = host.sh("md5sum /usr/local/bin/kube* /etc/kubernetes/kubelet.conf /etc/systemd/system/kubelet.service")
        tasks = host.sh("ctr -n k8s.io tasks ls -q | sort")
        return node["metadata"]["uid"], node["spec"].get("providerID"), status["podIP"], files, tasks

    until(lambda: condition(lab.get("pod", pod))["status"] == "True")
    before, kubelet = state(), main_pid(host, "kubelet")
    for flags in ((), site.cloud_config("touch /etc/reached")):
        until(lambda: condition(site.host(host.name))["reason"] == "NodeFound")
        site.hostward("host", "release", host.name)  # so that it is the preflight that has to refuse
        until(lambda: site.phase(host.name) == "Available")
        refused = site.create(host, *flags, "--timeout", "1m", check=False)
        assert refused.returncode == 1
        assert "is a node already" in refused.stderr
        assert "still under way" not in refused.stderr
        site.delete()
        assert (state(), main_pid(host, "kubelet")) == (before, kubelet)
    assert not host.exists("/etc/reached")


@pytest.mark.extended
def test_a_download_with_a_wrong_checksum_leaves_no_program(lab, site, host):
    folder = lab.mirror_dir / f"v1.34.0/bin/linux/{images.architecture()}"
    folder.mkdir(parents=True, exist_ok=True)
    for program in ("kubeadm", "kubelet"):
        (folder / program).write_text("#!/bin/sh\n")
        (folder / f"{program}.sha256").write_text("0" * 64)
    site.hostward("release", "add", "1.34.0", "--from-url", lab.mirror_url, "--no-runtime")
    site.afterwards.callback(site.hostward, "release", "delete", "1.34.0")

    failed = site.create(host, "--version", "1.34.0", check=False)
    assert failed.returncode == 1
    assert "(download kubeadm)" in failed.stderr
    assert f"not {'0' * 64}" in failed.stderr
    assert host.sh("ls -A /usr/local/bin") == "hostward"
