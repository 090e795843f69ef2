"""What an upgrade does on a host besides running kubeadm: its runtime, its images and its edited static pods."""

import hashlib
import io
import json
import tarfile

import pytest

from hostward.install.downloads.release_sources import RuntimeSource, runtime_urls
from hostward.lab import images, rootfs
from tests.support.lab_site import AGENT, assert_as_before, disk, output_of, until
from tests.support.provisioned_cluster import FAST_RESTART_PATCHES, ProvisionedCluster

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

OLD, NEW = "1.33.4", "1.34.3"
START = ("upgrade", "start", NEW, "--name", "u", "--notice-period", "0s", "--allow-downtime", "--timeout", "10m")
SCHEDULER = "/etc/kubernetes/manifests/kube-scheduler.yaml"
PROXY = "http://ops:hunter2@127.0.0.1:9"


def packed(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=0) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()


def register(lab, version, runtime, **files):
    """Put these files on the mirror as that runtime's, and register the release with it."""
    for name, choices in runtime_urls(runtime, "", images.architecture()).items():
        if content := files.get(name.replace("-", "_")):
            file, listing = (lab.mirror_dir / path.lstrip("/") for path in choices[-1])
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content)
            listing.write_text(f"{hashlib.sha256(content).hexdigest()}  {file.name}\n")
    flags = ("--containerd", runtime.containerd, "--runc", runtime.runc, "--cni-plugins", runtime.cni_plugins)
    lab.hostward("release", "add", version, "--from-url", lab.mirror_url, *flags)


def register_old_release_with_debian_12s_runtime(lab):
    root = rootfs.path()
    programs = ("containerd", "containerd-shim-runc-v2", "ctr")
    plugins = ("bridge", "host-local", "loopback", "portmap")
    register(
        lab,
        OLD,
        RuntimeSource(containerd="1.6.20", runc="1.1.5", cni_plugins="1.1.1"),
        containerd=packed({f"bin/{name}": (root / "usr/bin" / name).read_bytes() for name in programs}),
        runc=(root / "usr/sbin/runc").read_bytes(),
        cni_plugins=packed({f"./{name}": (root / "usr/lib/cni" / name).read_bytes() for name in plugins}),
    )


def labs_runtime(lab):
    versions = lab.folder.load().versions
    return RuntimeSource(None, versions["containerd"], versions["runc"], versions["cni-plugins"])


def runtime_of(host):
    """The version of the containerd that runs, runc's, and the pause image's tag."""
    script = "ctr version | sed -n '/^Server/,$s/ *Version: *//p'; runc --version | head -n 1; "
    containerd, runc, pause = host.sh(script + "grep sandbox_image /etc/containerd/config.toml").splitlines()
    return containerd.lstrip("v")[:3], runc.split()[-1][:3], pause.rpartition(":")[2].strip('"')


def withdraw(lab, name):
    """Take an image out of the lab's registry, and give a function that puts it back."""
    repository, _, tag = name.partition(":")
    (place,) = (lab.path / "registry").glob(f"**/repositories/{repository}/_manifests/tags/{tag}/current/link")
    link = place.read_bytes()
    lab.remove_image(name)

    def put_back():
        place.parent.mkdir(parents=True)
        place.write_bytes(link)

    return put_back


def test_a_workers_runtime_is_replaced_rolled_back_and_cleaned_up_once_it_has_its_images(own_lab):
    lab = own_lab(hosts=1, bare=True)
    host, present = lab.host("host-1"), labs_runtime(lab)
    register_old_release_with_debian_12s_runtime(lab)
    before = disk(host)
    lab.hostward("machine", "create", "m", "--cluster", "lab", "--host", host.name, "--version", OLD)
    old = runtime_of(host)
    assert old == ("1.6", "1.1", "3.10")
    assert f"replaces 1.6.20 by {present.containerd}" in lab.hostward("upgrade", "plan", NEW, "--allow-downtime").stdout

    put_back = withdraw(lab, "pause:3.10.1")
    assert f"Cannot pull {lab.registry}/pause:3.10.1." in output_of(lab.hostward(*START, check=False))
    assert not lab.hub_get("events", "--field-selector=reason=NodeStarted")
    put_back()

    # This one passes every try before the drain, and then does not start.
    script = b"#!/bin/sh\n[ $# -gt 0 ] && echo containerd 9.0.0\n"
    broken = RuntimeSource(None, "9.0.0", present.runc, present.cni_plugins)
    register(lab, NEW, broken, containerd=packed({"bin/containerd": script, "bin/new-tool": script}))
    assert "The old runtime is back" in output_of(lab.hostward("upgrade", "retry", "u", check=False))
    assert (runtime_of(host), host.exists("/usr/local/bin/new-tool")) == (old, False)

    register(lab, NEW, present)
    drop_in = "/etc/systemd/system/kubelet.service.d/zz-test.conf"
    host.write(drop_in, f"[Service]\nExecStartPre=/bin/sh -c 'kubelet --version | grep {OLD}'\n")
    host.run("systemctl", "daemon-reload")
    lab.hostward(*START, "--node-timeout", "1m", "--no-wait")
    assert "kubelet did not come up" in output_of(lab.hostward("upgrade", "retry", "u", check=False))
    until(lambda: lab.hostward_json("upgrade", "status", "u")["nodes"][0]["state"] == "Failed", timeout=180)
    assert runtime_of(host) == old

    host.sh(f"rm {drop_in}; systemctl daemon-reload")
    lab.hostward(*START, "--node-timeout", "5m", "--no-wait")
    lab.hostward("upgrade", "retry", "u")
    assert runtime_of(host) == (present.containerd[:3], present.runc[:3], "3.10.1")
    assert host.exists("/opt/cni/bin/bandwidth")
    (node,) = lab.get("nodes")["items"]
    assert present.containerd in node["status"]["nodeInfo"]["containerRuntimeVersion"]
    placed = f"--overrides={json.dumps({'spec': {'nodeName': host.name}})}"
    lab.kubectl("run", "after", f"--image={images.BUSYBOX}", placed, "--", "/pause")
    lab.kubectl("wait", "--for=condition=Ready", "pod/after", "--timeout=2m")
    lab.hostward("machine", "delete", "m", "--no-drain", "--yes")
    assert_as_before(host, before)


def test_a_control_plane_loses_no_edit_unasked_keeps_no_proxy_and_is_not_drained_for_a_failed_pull(own_lab):
    lab = own_lab(hosts=1, bare=True)
    host, shop = lab.host("host-1"), ProvisionedCluster(lab)
    register_old_release_with_debian_12s_runtime(lab)
    shop.create(version=OLD, patches=FAST_RESTART_PATCHES)
    shop.log_in()
    start = (*START, "--cluster", "shop")

    # As a hub that let its agents' proxy reach kubeadm left a cluster.
    variables = f"https_proxy={PROXY} no_proxy={lab.hub.address}"
    host.write(f"/etc/systemd/system/{AGENT}.service.d/proxy.conf", f"[Service]\nEnvironment={variables}\n")
    host.sh(f"systemctl daemon-reload; systemctl restart {AGENT}")
    shop.kubectl("set", "env", "-n", "kube-system", "daemonset/kube-proxy", f"https_proxy={PROXY}", "no_proxy=*")
    leak = f"    env:\n    - name: https_proxy\n      value: {PROXY}\n    - name: no_proxy\n      value: '*'\n"
    edited = host.read(SCHEDULER).replace("    image: ", f"    - --profiling=false\n{leak}    image: ")
    host.write(SCHEDULER, edited.replace("cpu: 100m", "cpu: 150m"), 0o600)

    def plan():
        shown = output_of(lab.hostward("upgrade", "plan", NEW, "--cluster", "shop", "--allow-downtime", check=False))
        assert "it removes --profiling=false" in shown
        assert "1 thing would stop" in shown
        return shown

    shown = until(plan, timeout=300)
    print(shown)
    assert ("removes the variable https_proxy" in shown, "hunter2" in shown) == (True, False)

    # With the flag in kubeadm's configuration, what is left is an edit that only the host can see.
    stored = json.loads(shop.kubectl("get", "-n", "kube-system", "configmap/kubeadm-config", "-o", "json").stdout)
    flag = "scheduler: {extraArgs: [{name: profiling, value: 'false'}]}"
    stored["data"]["ClusterConfiguration"] = stored["data"]["ClusterConfiguration"].replace("scheduler: {}", flag)
    shop.kubectl("replace", "-f", "-", stdin=json.dumps(stored))
    halted = output_of(lab.hostward(*start, check=False))
    print(halted, lab.hostward("upgrade", "logs", "u", host.name).stdout)
    assert "would be lost: kube-scheduler resources.requests.cpu: 150m; the removal of" in halted

    put_back = withdraw(lab, f"kube-scheduler:v{NEW}")
    lab.hostward(*start, "--discard-edits", "--no-wait")
    halted = output_of(lab.hostward("upgrade", "retry", "u", check=False))
    print(halted)
    assert f"Cannot pull {lab.registry}/kube-scheduler:v{NEW}." in halted
    assert [task["spec"]["action"] for task in lab.hub_get("hosttasks")["items"]].count("Upgrade") == 0
    assert not lab.hub_get("events", "--field-selector=reason=NodeStarted")

    # A site that loads its images itself needs no registry.
    put_back()
    host.sh(f"ctr -n k8s.io images pull --hosts-dir /etc/containerd/certs.d {lab.registry}/kube-scheduler:v{NEW}")
    withdraw(lab, f"kube-scheduler:v{NEW}")
    lab.hostward("upgrade", "retry", "u", "--timeout", "10m", timeout=700)

    assert runtime_of(host)[0] == labs_runtime(lab).containerd[:3]
    assert ("--profiling=false" in host.read(SCHEDULER), "cpu: 100m" in host.read(SCHEDULER)) == (True, True)
    assert "hunter2" not in host.sh("cat /etc/kubernetes/manifests/*")
    assert (
        "hunter2" not in shop.kubectl("get", "-n", "kube-system", "daemonsets,controllerrevisions", "-o", "json").stdout
    )
    assert "hunter2" not in json.dumps(lab.hub_get("hosttasks"))
