"""Deleting a machine cleans its host, whatever went before; and no one gets a host that is not clean."""

import itertools
import json
import re

import pytest

from hostward.lab import images
from tests.support.lab_site import (
    JOIN,
    SCRATCH,
    assert_as_before,
    condition,
    disk,
    gate,
    node_remains,
    output_of,
    until,
    waits_at_gate,
)

pytest_plugins = ["tests.support.lab_site"]

UNITS = "/etc/systemd/system"
TEAM_FILE = {"path": "/etc/team-a/key", "content": "team A's"}


def obstacle_at(path):
    return f"mkdir -p {path}", f"rmdir -p --ignore-fail-on-non-empty {path}"


# For steps that a host with a runtime takes, what makes each fail and what takes that away again.
OBSTACLES = {
    "preflight": ("mkdir /var/lib/kubelet/config.yaml", "rmdir /var/lib/kubelet/config.yaml"),
    "download kubeadm": obstacle_at("/usr/local/bin/kubeadm"),
    "download kubelet": obstacle_at("/usr/local/bin/kubelet"),
    **{
        f"write {path}": obstacle_at(path)
        for path in (f"{UNITS}/kubelet.service", f"{UNITS}/kubelet.service.d/10-kubeadm.conf")
    },
    "enable the kubelet": obstacle_at(f"{UNITS}/multi-user.target.wants/kubelet.service"),
    "prepare the host": (
        "mv /etc/sysctl.d /etc/sysctl.kept; : >/etc/sysctl.d",
        "rm /etc/sysctl.d; mv /etc/sysctl.kept /etc/sysctl.d",
    ),
    **{
        f"write {path}": obstacle_at(path)
        for path in ("/etc/kubernetes/hostward-discovery.conf", "/etc/kubernetes/hostward-join.yaml")
    },
    "kubeadm join": ("mkdir /var/lib/kubelet/kubeadm-flags.env", "rmdir /var/lib/kubelet/kubeadm-flags.env"),
}


@pytest.mark.parametrize("step", OBSTACLES)
@pytest.mark.extended
def test_an_install_that_failed_at_any_step_is_taken_back_clean(site, host, step):
    spoil, mend = OBSTACLES[step]
    host.sh(spoil)
    site.afterwards.callback(host.sh, mend)
    before = disk(host)
    assert re.search(rf"Install failed at step \d+ of 16 \({step}\)", site.create(host, check=False).stderr)
    assert f"host {host.name} is clean and Available" in site.delete().stdout
    assert_as_before(host, before)
    assert site.bootstrap_tokens() == []


@pytest.mark.extended
def test_deleting_a_machine_ends_its_hanging_install(site, host):
    before = disk(host)
    site.create(host, "--no-wait", *site.cloud_config(JOIN, *gate(), files=[site.join_file("own-name"), TEAM_FILE]))
    until(lambda: waits_at_gate(host))
    site.delete()
    assert not waits_at_gate(host)
    assert site.nodes() == []
    assert_as_before(host, before)


@pytest.mark.extended
def test_a_pod_that_is_still_being_made_when_the_kubelet_stops_does_not_fail_the_clean_up(lab, site, host):
    """Its network plugin is held up until a moment after that."""
    site.create(host)
    plugin = "/usr/lib/cni/loopback"
    slow = f"""#!/bin/sh
        touch {SCRATCH}/making
        while systemctl is-active --quiet kubelet; do sleep 0.1; done
        sleep 1
        exec {plugin}.real
    """
    host.sh(f"mkdir -p {SCRATCH}; mv {plugin} {plugin}.real; cat >{plugin}; chmod +x {plugin}", stdin=slow)
    site.afterwards.callback(host.sh, f"mv {plugin}.real {plugin}")
    site.afterwards.callback(lab.kubectl, "delete", "pod", "late", "--force", "--ignore-not-found")
    lab.kubectl(
        "run", "late", f"--image={images.BUSYBOX}", "--overrides", json.dumps({"spec": {"nodeName": host.name}})
    )
    until(lambda: host.exists(f"{SCRATCH}/making"))
    assert f"host {host.name} is clean and Available" in site.hostward("machine", "delete", "m", "--no-drain").stdout


@pytest.mark.extended
def test_what_containerd_leaks_of_a_container_that_was_starting_does_not_fail_the_clean_up(lab, site, host):
    """The race is rare, so both of its results are made by hand: a task of an exited container, and a stray process."""
    site.create(host)
    pod = site.run_pod(host.name)
    container = until(lambda: lab.get("pod", pod)["status"]["containerStatuses"][0]["containerID"]).rpartition("/")[2]
    host.sh(f"""
        systemctl stop kubelet
        systemd-run --collect --unit kubepods-stray sleep 600
        ctr -n k8s.io tasks kill --signal KILL {container}
        while ctr -n k8s.io tasks ls -q | grep -q {container}; do sleep 0.1; done
        ctr -n k8s.io tasks start --detach --null-io {container}
    """)
    assert f"host {host.name} is clean and Available" in site.hostward("machine", "delete", "m", "--no-drain").stdout


@pytest.mark.extended
def test_the_data_of_mounted_volumes_and_the_owners_files_survive_a_clean_up(site):
    host = site.new_host()
    host.sh(f"""
        mkdir -p {SCRATCH}/volume {SCRATCH}/disk /var/lib/kubelet/disk /etc/kubernetes/manifests /var/lib/etcd
        echo precious | tee {SCRATCH}/volume/data {SCRATCH}/disk/data /etc/kubernetes/manifests/.own /var/lib/etcd/own
        mount --bind {SCRATCH}/disk /var/lib/kubelet/disk
    """)
    before = disk(host)
    site.create(host)
    point = "/var/lib/kubelet/plugins/a driver/mount"
    host.sh(f"mkdir -p '{point}'; mount --bind {SCRATCH}/volume '{point}'")
    site.delete()
    assert host.sh(f"cat {SCRATCH}/volume/data /var/lib/kubelet/disk/data").split() == ["precious"] * 2
    assert disk(host) ^ before == set()
    assert node_remains(host) == ["/var/lib/kubelet/disk"]


@pytest.mark.slow
def test_hosts_are_cleaned_in_whatever_order_their_objects_are_deleted(lab, site):
    """Three orders at a time, each on a host and under names of its own."""
    hosts = [site.shared_host(f"host-{number}") for number in (1, 2, 3)]
    before = {host.name: disk(host) for host in hosts}
    kinds = {"secret/{}-kubeconfig", "secret/{}-bootstrap", "hostwardmachine/{}", "hostwardcluster/{}"}
    orders = list(enumerate(itertools.permutations(sorted(kinds))))
    config = site.cloud_config("true", files=[TEAM_FILE])
    for start in range(0, len(orders), len(hosts)):
        turn = [(host, f"order-{n}", order) for host, (n, order) in zip(hosts, orders[start:], strict=False)]
        lab.hub_kubectl("create", "-f", "-", stdin="\n".join(manifests(lab, h, name, config) for h, name, _ in turn))
        for host, _, _ in turn:
            until(lambda host=host: site.install_phases(host) == ["Succeeded"])
            assert host.exists(TEAM_FILE["path"])
        for place in range(len(kinds)):
            lab.hub_kubectl("delete", "--wait=false", *(order[place].format(name) for _, name, order in turn))
        for host, name, _ in turn:
            until(lambda host=host, name=name: site.phase(host.name) == "Available" and not site.machine(name))
            assert not host.exists(TEAM_FILE["path"])
    for host in hosts:
        assert_as_before(host, before[host.name])


def manifests(lab, host, name, config):
    """A cluster and a machine with their Secrets, as GitOps would apply them."""
    group = "infrastructure.cluster.x-k8s.io/v1alpha1"
    spec = {"cluster": name, "bootstrap": {"dataSecretName": f"{name}-bootstrap"}}
    spec["hostSelector"] = {"matchLabels": {"hostward.dev/name": host.name}}
    objects = [
        ("v1", "Secret", f"{name}-kubeconfig", {"stringData": {"value": lab.cluster_kubeconfig.read_text()}}),
        ("v1", "Secret", f"{name}-bootstrap", {"stringData": {"value": config[1].read_text()}}),
        (group, "HostwardCluster", name, {"spec": {}}),
        (group, "HostwardMachine", name, {"spec": spec}),
    ]
    return "\n".join(
        json.dumps({"apiVersion": v, "kind": k, "metadata": {"name": n}, **rest}) for v, k, n, rest in objects
    )


@pytest.mark.extended
def test_a_node_whose_cluster_was_forgotten_first_is_deleted_when_the_cluster_is_known_again(lab, site, host):
    before = disk(host)
    site.create(host, *site.cloud_config(JOIN, files=[site.join_file("own-name")]))
    site.afterwards.callback(lab.renew_cluster_agent)
    site.afterwards.callback(site.add_cluster, "lab")
    lab.hub_kubectl("delete", "hostwardcluster/lab", "secret/lab-kubeconfig", "secret/m-bootstrap")
    site.delete()
    assert_as_before(host, before)
    assert site.nodes() == ["own-name"]
    until(lambda: any("default/m" in message for message in site.events("NodeLeft", host.name)))

    site.add_cluster("lab")
    until(lambda: site.nodes() == [], timeout=30)


@pytest.mark.extended
def test_deleting_a_whole_team_cleans_its_host(lab, site, host):
    before, team = disk(host), site.new_team()
    site.create(host, "-n", team)
    site.run_pod(host.name)
    lab.hub_kubectl("delete", "namespace", team, "--timeout=3m")
    until(lambda: site.phase(host.name) == "Available")
    assert_as_before(host, before)
    site.create(host)
    site.run_pod(host.name)


@pytest.mark.extended
def test_deleting_a_cluster_takes_back_all_its_hosts_and_no_others(lab, site, host):
    hosts, other = [host, lab.host("host-2")], lab.host("host-3")
    before = [disk(each) for each in hosts]
    site.add_cluster("edge")
    site.afterwards.callback(site.hostward, "cluster", "delete", "edge")
    site.create(other, "--no-wait")
    until(lambda: site.host(other.name)["spec"].get("machine"))
    site.hostward("machine", "create", "--cluster", "edge", "--count", "2")
    site.create(other)

    site.hostward("cluster", "delete", "edge")
    assert site.nodes() == [other.name]
    for each, listing in zip(hosts, before, strict=True):
        assert_as_before(each, listing)
    assert lab.hub_get("hostwardcluster/edge", "secret/edge-kubeconfig") is None
    assert condition(site.machine())["status"] == "True"


@pytest.mark.extended
def test_a_machine_waits_for_its_cluster_to_delete_its_node(lab, site, host):
    site.create(host)
    lab.stop_cluster_api()
    site.delete("--no-wait")
    until(lambda: "cannot reach" in condition(site.machine())["message"].lower())
    assert host.exists("/etc/kubernetes/kubelet.conf")
    site.delete("--no-wait", "--no-drain")
    until(lambda: not site.host(host.name)["spec"]["dirty"])
    until(lambda: "its node" in condition(site.machine())["message"].lower())
    assert not host.exists("/etc/kubernetes")
    assert site.host(host.name)["spec"]["machine"]["name"] == "m"

    lab.start_cluster_api()
    site.delete()
    assert site.nodes() == []


@pytest.mark.extended
def test_no_team_gets_a_host_until_its_clean_up_has_passed_the_check(site):
    host, team_b = site.new_host(), site.new_team()
    before = disk(host)
    site.create(host, *site.cloud_config(JOIN, files=[site.join_file(host.name), TEAM_FILE]))
    # A file that is a mount point cannot be removed, and a volume that is in use cannot be unmounted.
    volume = "/var/lib/kubelet/plugins/volume"
    host.sh(f"""
        mount --bind {TEAM_FILE["path"]} {TEAM_FILE["path"]}
        mkdir -p {SCRATCH}/volume {volume}; echo precious > {SCRATCH}/volume/data
        mount --bind {SCRATCH}/volume {volume}
        systemd-run --unit=user --service-type=exec --working-directory={volume} sleep infinity
    """)
    failed = site.delete(check=False)
    assert failed.returncode == 1
    for part in ("quarantined", TEAM_FILE["path"], f"hostward host retry {host.name}"):
        assert part in failed.stderr

    site.delete("--force")
    site.create(host, "-n", team_b, "--no-wait", *site.cloud_config(f"ls -R /etc /var/lib/kubelet > {SCRATCH}/seen"))
    until(lambda: "1 not yet clean" in condition(site.machine(team=team_b))["message"])
    assert site.phase(host.name) == "Quarantined"

    host.sh(f"umount {TEAM_FILE['path']}")
    failed = site.hostward("host", "retry", host.name, check=False)
    assert failed.returncode == 1
    assert f"{volume} is still mounted" in failed.stderr
    assert host.read(f"{volume}/data") == "precious\n"
    assert "machine" not in site.host(host.name)["spec"]

    host.sh("systemctl stop user")
    assert f"host {host.name} is clean" in site.hostward("host", "retry", host.name).stdout
    until(lambda: site.install_phases(host) == ["Succeeded"])
    seen = host.read(f"{SCRATCH}/seen")
    assert [name for name in ("team-a", "kubelet.conf", "kubelet-client", "join.yaml") if name in seen] == []
    site.delete("-n", team_b)
    assert_as_before(host, before)


@pytest.mark.slow
def test_a_dead_host_is_released_at_once_by_force_and_cleaned_first_on_return(lab, site):
    host = site.new_host()
    site.create(host, *site.cloud_config(JOIN, files=[site.join_file("old-name"), TEAM_FILE]))
    host.sh("systemctl disable hostward-agent")  # so that on return the kubelet is surely first
    host.power_cut()
    failed = site.delete(check=False)
    assert failed.returncode == 1
    assert "quarantined" in failed.stderr
    assert "hostward machine delete m --force" in failed.stderr

    assert "no one can take it" in output_of(site.delete("--force"))
    assert "machine" not in site.host(host.name)["spec"]
    assert (site.phase(host.name), site.machine(), site.nodes()) == ("Quarantined", None, [])
    site.create(host, "--no-wait", *site.cloud_config(f"ls -R /etc > {SCRATCH}/seen"), name="next")
    until(lambda: "1 not yet clean" in condition(site.machine("next"))["message"])

    host.power_on()
    until(lambda: "Successfully registered node" in host.sh("journalctl --boot --unit=kubelet"))
    host.sh("systemctl start hostward-agent")
    until(lambda: site.install_phases(host) == ["Succeeded"])
    seen = host.read(f"{SCRATCH}/seen")
    assert [name for name in ("team-a", "kubelet.conf") if name in seen] == []
    until(lambda: site.nodes() == [], timeout=30)
