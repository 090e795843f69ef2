"""Has the hub make a cluster of a lab's hosts."""

import contextlib
import json
import subprocess

from hostward.lab import cluster, images, kubeadm_settings
from tests.support.hub import free_port, with_defaults
from tests.support.lab import run
from tests.support.lab_site import until

_STOP_SOON = json.dumps({"spec": {"terminationGracePeriodSeconds": 3}})
FAST_RESTART_PATCHES = {
    "kube-apiserver-hurry+strategic.json": _STOP_SOON,
    "etcd-hurry+strategic.json": _STOP_SOON,
    "kubeletconfiguration-hurry+merge.json": json.dumps({"fileCheckFrequency": "3s"}),
}
"""Patches for kubeadm. Without them, an API server with open watches takes a full 30 s to stop at each change."""


def behind_nat(lab):
    """Block connections from this machine to the hosts. The hosts can still dial out and reach each other."""
    rule = f"ip saddr {lab.hub.address} ct state new drop;"
    for host in lab.hosts:
        host.run("nft", f"table ip outside {{ chain in {{ type filter hook input priority -10; {rule} }}; }}")


class ProvisionedCluster:
    """The cluster `shop`, made by `hostward cluster create`."""

    name = "shop"

    def __init__(self, lab):
        self.lab = lab
        self.kubeconfig = lab.path / "state/own.kubeconfig"

    def create(self, *flags, version="1.34.3", control_planes=1, patches=None, **options):
        words = ["--hosts", ",".join(host.name for host in self.lab.hosts), "--control-planes", control_planes]
        words += [
            "--version",
            version,
            *kubeadm_settings.write_settings(self.lab.folder),
            *with_defaults(flags, {"--timeout": "8m"}),
        ]
        for name, text in (patches or {}).items():
            (self.lab.path / "kubeadm/patches" / name).write_text(text)
        return self.lab.hostward("cluster", "create", self.name, *words, timeout=1000, **options)

    def log_in(self, *flags):
        self.lab.hostward("cluster", "kubeconfig", self.name, "--file", self.kubeconfig, *flags)

    @contextlib.contextmanager
    def through_proxy(self):
        port = free_port()
        self.log_in("--port", port)
        command = self.lab.hub.command("cluster", "proxy", self.name, "--port", port)
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as proxy:
            try:
                assert f"https://127.0.0.1:{port}" in proxy.stdout.readline()
                yield
            finally:
                proxy.terminate()

    def kubectl(self, *words, **options):
        command = cluster.kubectl(self.lab.folder, self.kubeconfig)
        return run(["env", "no_proxy=*", "NO_PROXY=*", *command, *words], **options)

    def nodes(self):
        found = json.loads(self.kubectl("get", "nodes", "-o", "json", "--request-timeout=10s").stdout)["items"]
        return {node["metadata"]["name"]: node for node in found}

    def run_pod(self, name, node, script, minutes=2):
        placed = f"--overrides={json.dumps({'spec': {'nodeName': node}})}"
        until(lambda: self.kubectl("run", name, f"--image={images.BUSYBOX}", placed, "--", "sh", "-c", script))
        self.kubectl("wait", "--for=condition=Ready", f"pod/{name}", f"--timeout={minutes}m", timeout=minutes * 60 + 80)
        return self.kubectl("get", "pod", name, "-o", "jsonpath={.status.podIP}").stdout

    def etcdctl(self, node, *words):
        keys = "/etc/kubernetes/pki/etcd"
        flags = [f"--cacert={keys}/ca.crt", f"--cert={keys}/peer.crt", f"--key={keys}/peer.key", "-w", "json"]
        return self.kubectl("exec", "-n", "kube-system", f"etcd-{node}", "--", "etcdctl", *flags, *words).stdout

    def etcd_members(self, node):
        return sorted(member["name"] for member in json.loads(self.etcdctl(node, "member", "list"))["members"])
