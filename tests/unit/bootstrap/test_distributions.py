import json
import subprocess

import pytest

from hostward.api.releases import Artifact, clean_version, distribution_in
from hostward.bootstrap import distributions, runtime, tasks
from hostward.bootstrap.cloud_config import HostVariables, compile_cloud_config
from hostward.bootstrap.kubelet import Kubelet


def config(*runcmd, mounts=(), **files):
    document = {"runcmd": runcmd, "write_files": [{"path": path, "content": text} for path, text in files.items()]}
    document |= {"mounts": mounts} if mounts else {}
    return compile_cloud_config(f"#cloud-config\n{json.dumps(document)}".encode(), HostVariables("h", "i", "p"))


def install(source, *names, version="v1.34.3", only_if_missing=False):
    binaries = tuple(Artifact(name=name, arch="arm64", url=f"http://m/{name}", sha256="0" * 64) for name in names)
    node = Kubelet("h", version, binaries, "hostward://h/1", "192.0.2.1", only_if_missing)
    return tasks.install(node, source, again=False)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (config("curl -sfL https://get.k3s.io | sh -s - agent"), "k3s"),
        (config("/opt/install.sh", **{"/etc/rancher/k3s/config.yaml": ""}), "k3s"),
        (config("/setup", **{"/setup": "INSTALL_K3S_EXEC=server /opt/install.sh"}), "k3s"),
        (config(["systemctl", "start", "rke2-agent.service"]), "rke2"),
        (config("k3s agent", **{"/etc/rancher/rke2/config.yaml.d/a.yaml": ""}), "rke2"),
        (config(["kubeadm", "join"], **{"/etc/motd": "This was once from get.k3s.io"}), "kubeadm"),
        (config("# not get.k3s.io"), None),
        (config(), None),
    ],
)
def test_the_distribution_is_recognised_from_files_and_commands(source, expected):
    assert distributions.recognise(source) == expected
    assert distributions.distribution_of(source) == (expected or "kubeadm")


@pytest.mark.parametrize(
    ("version", "expected"),
    [("1.34.3", "kubeadm"), ("1.34.3+own.1", "kubeadm"), ("V1.34.3+K3S1", "k3s"), ("1.35.0-rc1+rke2r1", "rke2")],
)
def test_the_distribution_is_recognised_from_a_version(version, expected):
    assert distribution_in(clean_version(version)) == expected


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (config("kubeadm init --config /c"), True),
        (config(["kubeadm", "join", "--control-plane"]), True),
        (config("kubeadm join --config /c", **{"/c": "controlPlane:\n  localAPIEndpoint: {}"}), True),
        (config("kubeadm join --config /c", **{"/c": "controlPlaneEndpoint: a\nkind: JoinConfiguration"}), False),
    ],
)
def test_a_control_plane_is_distinguished_from_a_worker(source, expected):
    assert distributions.is_kubeadm_control_plane(source) == expected


def test_files_go_where_the_air_gapped_installers_look():
    def places(task):
        return [step.download.path for step in task.steps if step.HasField("download")]

    assert places(install(config("k3s agent"), "k3s", "installer", "images")) == [
        "/usr/local/bin/k3s",
        "/opt/install.sh",
        "/var/lib/rancher/k3s/agent/images/k3s-airgap-images-arm64.tar.zst",
    ]
    assert places(install(config("systemctl start rke2-agent"), "rke2", "checksums", "images")) == [
        "/opt/rke2-artifacts/rke2.linux-arm64.tar.gz",
        "/opt/rke2-artifacts/sha256sum-arm64.txt",
        "/opt/rke2-artifacts/rke2-images.linux-arm64.tar.zst",
    ]


@pytest.mark.parametrize(
    ("own", "added"),
    [
        ("token: t", [b"kubelet-arg+:\n- provider-id=hostward://h/1\nnode-ip: 192.0.2.1\n"]),
        ("kubelet-arg: [provider-id=theirs]", [b"node-ip: 192.0.2.1\n"]),
        ("kubelet-arg: [provider-id=theirs]\nnode-ip: 192.0.2.2", []),
    ],
)
def test_the_drop_in_adds_only_what_the_data_does_not_say(own, added):
    task = install(config("true", **{"/etc/rancher/rke2/config.yaml": own}))
    drop_ins = [step.write_file for step in task.steps if "/etc/rancher/rke2/config.yaml.d/" in step.write_file.path]
    assert [file.content for file in drop_ins] == added


@pytest.mark.parametrize(
    ("kubeadm", "kubelet", "downloaded"),
    [
        ("v1.34.3", "v1.34.3", []),
        ("v1.34.3", "v1.34.31", ["kubectl", "kubelet"]),
        ("v1.33.4", "v1.33.4", ["kubectl", "kubeadm", "kubelet"]),
    ],
)
def test_only_what_the_host_lacks_is_downloaded(tmp_path, kubeadm, kubelet, downloaded):
    for name, says in (("kubeadm", kubeadm), ("kubelet", f"Kubernetes {kubelet}")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho {says}\n")
        (tmp_path / name).chmod(0o755)
    task = install(config("true"), "kubeadm", "kubelet", "kubectl", version="1.34.3", only_if_missing=True)
    environment = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    downloads = (step for step in task.steps if step.HasField("download"))
    wanted = [step for step in downloads if subprocess.run(["sh", "-c", step.unless], env=environment).returncode]
    assert [step.name.removeprefix("download ") for step in wanted] == downloaded
    assert not any(step.unless for step in install(config("true"), "kubeadm", "kubelet").steps)


@pytest.mark.parametrize(("patch", "flag"), [("maxPods: 17", True), ("providerID: rack://4", False)])
def test_the_kubelet_gets_our_provider_id_unless_the_data_has_one(patch, flag):
    task = install(config("kubeadm join", **{"/etc/patches/kubeletconfiguration.yaml": patch}), "kubeadm", "kubelet")
    (drop_in,) = (step.write_file.content for step in task.steps if step.name.endswith("10-kubeadm.conf"))
    assert (b"--provider-id=hostward://h/1" in drop_in) == flag


def watchers(task):
    return {undo.directory.path: step.name for step in task.steps for undo in step.undo}


def test_a_folder_on_which_the_data_mounts_a_disk_is_watched_once_that_is_mounted():
    mounts = [["LABEL=a", "/var/lib/etcd"], ["LABEL=b", "/var/lib/kubelet/pods"], ["LABEL=c", "/srv"]]
    watcher = watchers(install(config("kubeadm init", mounts=mounts), "kubeadm", "kubelet"))
    assert watcher["/var/lib/etcd"] == watcher["/var/lib/kubelet/pods"] == "runcmd"
    assert watcher["/var/lib/kubelet"] == "note the kernel's settings"
    assert "/srv" not in watcher


def test_a_download_to_a_disk_that_the_data_mounts_waits_for_it():
    task = install(config("k3s agent", mounts=[["LABEL=a", "/var/lib/rancher"]]), "k3s", "images")
    names = [step.name for step in task.steps]
    assert names[-3:] == ["mount /var/lib/rancher", "download images", "runcmd"]


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("etcd:\n  local:\n    imageRepository: other\nimageRepository: mirror:5000/k8s\n", "mirror:5000/k8s"),
        ('imageRepository: "localhost"  # no registry\r\n', "localhost"),
        ("imageRepository: localhost", "localhost"),
        ("dns:\n  imageRepository: other\n# imageRepository: old\n", ""),
        ("imageRepository: mirror$(id)\n", ""),
    ],
)
def test_the_pause_image_comes_from_the_repository_that_the_data_names(written, expected):
    assert runtime.repository_in(config("kubeadm init", **{"/run/kubeadm/kubeadm.yaml": written})) == expected
