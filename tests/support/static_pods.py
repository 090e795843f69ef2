"""Provides the static pods that the real kubeadm writes, and edits that people make to them."""

import asyncio
import functools
import subprocess
import tempfile
from pathlib import Path

import yaml

from hostward.hub.features.upgrades.static_pods import COMPONENTS
from hostward.install import programs
from tests.support.store import CACHE

API = "kubeadm.k8s.io/v1beta4"
CONFIG = {
    "apiVersion": API,
    "kind": "ClusterConfiguration",
    "networking": {"podSubnet": "10.244.0.0/16"},
    "apiServer": {
        "extraArgs": [{"name": "service-account-issuer", "value": each} for each in ("b", "a")],
        "extraEnvs": [{"name": "TZ", "value": "UTC"}],
        "extraVolumes": [{"name": "logs", "hostPath": "/var/log/a", "mountPath": "/var/log/a"}],
    },
    "scheduler": {"extraArgs": [{"name": "bind-address", "value": "0.0.0.0"}]},
}
NODE = {
    "apiVersion": API,
    "kind": "InitConfiguration",
    "localAPIEndpoint": {"advertiseAddress": "192.0.2.7"},
    "nodeRegistration": {"name": "c1", "criSocket": "unix:///nowhere.sock"},
}
FLAG = "    - --allow-privileged=true\n"
PROXY = "    env:\n    - name: HTTPS_PROXY\n      value: http://me:hunter2@proxy\n"
EDITS = {
    "a flag": (
        FLAG,
        f"{FLAG}    - --audit-log-path=/a\n",
        "removes --audit-log-path=/a",
        "command: --audit-log-path=/a",
    ),
    "a value": ("=NodeRestriction", "=NodeRestriction,A", "NodeRestriction,A to NodeRestriction", "NodeRestriction,A"),
    "a removal": (FLAG, "", "adds --allow-privileged=true", "the removal of kube-apiserver command: --allow-priv"),
    "a variable": ("    env:\n", "    env:\n    - name: KEY\n      value: hunter2\n", "variable KEY", "env.name: KEY"),
    "a mount": ("mountPath: /var/log/a", "mountPath: /var/log/b", "removes the mount /var/log/b", "Path: /var/log/b"),
    "a probe": ("failureThreshold: 8", "failureThreshold: 3", None, "livenessProbe.failureThreshold: 3"),
}
"""For each edit of the API server's manifest: the old text, the new text, and the plan's and host's messages."""


def kubeadm_of(version):
    return asyncio.run(programs.fetch(CACHE, f"kubernetes-node=={version[1:]}")) / "bin/kubeadm"


@functools.cache
def written_by(version):
    return written_for(CONFIG, version)


def written_for(configuration, version):
    """Return the manifests of that version's kubeadm, by component. The dry run writes only into a new folder."""
    kubeadm = kubeadm_of(version)
    with tempfile.TemporaryDirectory() as folder:
        place = Path(folder)
        (place / "config").write_text(yaml.safe_dump_all([configuration | {"kubernetesVersion": version}, NODE]))
        for phase in ("control-plane", "all"), ("etcd", "local"):
            command = [kubeadm, "init", "phase", *phase, "--dry-run", "--config", place / "config"]
            subprocess.run(command, env={"KUBEADM_INIT_DRYRUN_DIR": folder}, check=True, capture_output=True)
        return {name: (place / f"{name}.yaml").read_text() for name in COMPONENTS}


def with_no_edit(old, new):
    """Return manifests with a leaked proxy, a joined etcd member, a newer tag, another layout and an upgraded pod."""
    manifests = written_by(old) | {"kube-controller-manager": written_by(new)["kube-controller-manager"]}
    manifests["kube-scheduler"] = manifests["kube-scheduler"].replace("    image: ", f"{PROXY}    image: ")
    joined = "    - --initial-cluster-state=existing\n    - --initial-cluster=c0=https://192.0.2.6:2380,"
    manifests["etcd"] = manifests["etcd"].replace("    - --initial-cluster=", joined).replace("3.5.21", "3.5.30")
    quoted = manifests["kube-apiserver"].replace(FLAG, '    - "--allow-privileged=true"  # ok\n')
    return manifests | {"kube-apiserver": f"# ours\n{quoted}"}
