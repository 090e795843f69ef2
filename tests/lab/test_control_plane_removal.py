"""What a kubeadm control plane leaves beyond what a worker does."""

import json

import pytest
import yaml

from hostward.lab import images
from hostward.lab.cluster_api import manifests
from tests.support import standalone_install
from tests.support.lab_site import RUNS, SCRATCH, assert_as_before, disk, until

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended


def init(lab, host, **etcd):
    spec = manifests.control_plane(lab.folder.load(), host.name)
    spec["initConfiguration"]["nodeRegistration"]["name"] = host.name
    spec["clusterConfiguration"]["etcd"]["local"] |= etcd
    spec["clusterConfiguration"]["kubernetesVersion"] = "v1.34.3"
    spec["clusterConfiguration"]["controlPlaneEndpoint"] = f"{host.address}:6443"
    documents = [
        {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": f"{part.title()}Configuration", **spec[f"{part}Configuration"]}
        for part in ("init", "cluster")
    ]
    config = {"path": "/run/kubeadm/kubeadm.yaml", "content": yaml.safe_dump_all(documents)}
    return [*spec["files"], config], [*spec["preKubeadmCommands"], f"kubeadm init --config {config['path']}"]


def join(lab, host, first):
    spec = manifests.control_plane(lab.folder.load(), host.name)
    token = {"token": first.sh("kubeadm token create"), "apiServerEndpoint": f"{first.address}:6443"}
    document = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration", **spec["joinConfiguration"]}
    document["nodeRegistration"]["name"] = host.name
    document["discovery"] = {"bootstrapToken": token | {"unsafeSkipCAVerification": True}}
    shared = first.sh("cd /etc/kubernetes/pki; ls $PWD/ca.* $PWD/sa.* $PWD/front-proxy-ca.* $PWD/etcd/ca.*").split()
    files = [{"path": path, "content": first.read(path), "permissions": "0600"} for path in shared]
    config = {"path": "/run/kubeadm/join.yaml", "content": yaml.safe_dump(document)}
    return [*spec["files"], *files, config], [*spec["preKubeadmCommands"], f"kubeadm join --config {config['path']}"]


def pod_that_notes_its_end():
    """As kube-vip gives up its address."""
    script = f"trap 'echo ended >>{RUNS}; exit' TERM; echo began >>{RUNS}; while :; do sleep 1 & wait; done"
    container = {"name": "it", "image": images.BUSYBOX, "command": ["sh", "-c", script]}
    container["volumeMounts"] = [{"name": "marks", "mountPath": SCRATCH}]
    spec = {
        "hostNetwork": True,
        "containers": [container],
        "volumes": [{"name": "marks", "hostPath": {"path": SCRATCH}}],
    }
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "vip", "namespace": "kube-system"}, "spec": spec}
    return {"path": "/etc/kubernetes/manifests/vip.yaml", "content": json.dumps(pod)}


def test_a_control_plane_leaves_etcd_asks_its_pods_to_end_and_loses_its_data_and_keys(lab, site, host):
    site.afterwards.callback(standalone_install.uninstall, host)
    files, runcmd = init(lab, host, dataDir=f"{SCRATCH}/etcd")
    runcmd.append("mkdir -p $HOME/.kube && cp /etc/kubernetes/admin.conf $HOME/.kube/config")
    before = disk(host)
    files.append(pod_that_notes_its_end())
    standalone_install.run(
        host, standalone_install.install_script(lab, host, "v1.34.3", write_files=files, runcmd=runcmd)
    )
    until(lambda: host.read(RUNS) == "began\n")

    second = site.shared_host("host-2")
    site.afterwards.callback(standalone_install.uninstall, second)
    files, runcmd = join(lab, second, host)
    script = standalone_install.install_script(lab, second, "v1.34.3", write_files=files, runcmd=[*runcmd, "false"])
    assert "This node has joined" in standalone_install.run(second, script, check=False)
    second.write(f"{SCRATCH}/etcd/the-owners", "")
    second.sh("rm /etc/kubernetes/admin.conf")  # so kubeadm cannot remove its member, as just after a join it may not
    standalone_install.uninstall(second)
    assert second.sh(f"ls {SCRATCH}/etcd") == "the-owners"
    until(lambda: host.run("timeout", "10", "kubeadm", "token", "create"), timeout=60)  # a write needs the quorum

    assert host.exists(f"{SCRATCH}/etcd/member")
    standalone_install.uninstall(host)
    assert host.read(RUNS) == "began\nended\n"
    assert not host.exists(f"{SCRATCH}/etcd/member")
    assert host.sh("pgrep -l 'etcd|kube-' || :; ctr -n k8s.io containers ls -q") == ""
    assert_as_before(host, before)


def test_a_host_with_another_etcds_data_cannot_start_a_cluster(lab, site, host):
    site.afterwards.callback(host.sh, "rm -r /var/lib/etcd")
    host.write("/var/lib/etcd/member/snap/db", "theirs")
    files, runcmd = init(lab, host)
    script = standalone_install.install_script(lab, host, "v1.34.3", write_files=files, runcmd=runcmd)
    assert "/var/lib/etcd holds the data of another etcd" in standalone_install.run(host, script, check=False)
    assert "nothing to undo" in standalone_install.uninstall(host)


def test_the_agent_empties_a_volume_that_the_data_mounted_for_etcd(site, host, tmp_path):
    host.sh(f"mkdir -p {SCRATCH}/volume/lost+found")
    host.write("/var/lib/etcd/hidden-by-the-volume", "theirs")
    site.afterwards.callback(host.sh, "rm -r /var/lib/etcd")
    before = disk(host)
    data = {"mounts": [[f"{SCRATCH}/volume", "/var/lib/etcd", "none", "bind"]]}
    data["runcmd"] = ["mkdir /var/lib/etcd/member", "false"]
    (tmp_path / "data").write_text(f"#cloud-config\n{json.dumps(data)}")
    assert site.create(host, "--bootstrap", tmp_path / "data", check=False).returncode == 1
    assert host.exists(f"{SCRATCH}/volume/member")
    site.delete()
    assert host.sh(f"ls {SCRATCH}/volume") == "lost+found"
    assert_as_before(host, before)
