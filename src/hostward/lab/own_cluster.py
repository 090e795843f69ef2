"""What `hostward cluster create` needs on hosts that have no registry, no DNS and etcd 3.4."""

import json
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import yaml

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic
from hostward.hub.programs import ETCD_VERSION, KUBERNETES_VERSION
from hostward.lab import cluster, images, mirror
from hostward.lab.hosts import Host
from hostward.lab.record import Folder

# etcd 3.4.16 has only /health. kubeadm probes /livez and /readyz.
_PROBES = {f"{name}Probe": {"httpGet": {"path": "/health"}} for name in ("startup", "liveness", "readiness")}
ETCD_PATCH = {"spec": {"containers": [{"name": "etcd", **_PROBES}]}}
CLUSTER = {
    "imageRepository": images.REPOSITORY,
    "etcd": {"local": {"imageTag": ETCD_VERSION}},
    "controllerManager": {"extraArgs": [{"name": "feature-gates", "value": "WatchListClient=false"}]},
}
# The size of the connection table is the whole machine's, and 0 leaves it alone.
_CONNTRACK = {"maxPerCore": 0, "min": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"}
_CONFIG: dict[str, dict[str, Any]] = {
    "InitConfiguration": {"nodeRegistration": {"imagePullPolicy": "Never"}, "skipPhases": ["addon/coredns"]},
    "JoinConfiguration": {"nodeRegistration": {"imagePullPolicy": "Never"}},
    "ClusterConfiguration": CLUSTER | {"dns": {"disabled": True}},
    "KubeletConfiguration": cluster.KUBELET_SETTINGS,
    "KubeProxyConfiguration": {"mode": "nftables", "conntrack": _CONNTRACK},
}
_WANT = """\
for url; do grep -qsxF "$url" /usr/lib/lab/wanted-images || echo "$url" >>/usr/lib/lab/wanted-images; done
! systemctl is-active --quiet containerd || sh /usr/lib/lab/load-images.sh
"""


def write_settings(folder: Folder) -> list[str]:
    """Gives the flags that name them."""
    home = folder.path / "kubeadm"
    for each in home, home / "patches":
        each.mkdir(0o755, exist_ok=True)
    documents = yaml.safe_dump_all({"kind": kind, **settings} for kind, settings in _CONFIG.items())
    write_atomic(home / "config.yaml", documents, 0o644)
    write_atomic(home / "patches/etcd+strategic.json", json.dumps(ETCD_PATCH), 0o644)
    return ["--kubeadm-config", str(home / "config.yaml"), "--kubeadm-patches", str(home / "patches")]


def give_images(
    folder: Folder, cache: Path, hosts: Iterable[Host], version: str = KUBERNETES_VERSION, *, control_plane: bool = True
) -> None:
    """A host with no runtime loads them when it gets one."""
    paths = [mirror.add_proxy_image(folder, cache, version)]
    paths += [mirror.add_control_plane_images(folder, cache, version)] if control_plane else []
    urls = [f"{mirror.url(folder.load())}/{path}" for path in paths]

    def give(host: Host) -> None:
        done = host.run(["sh", "-c", _WANT, "sh", *urls], input="", capture_output=True, text=True, timeout=300)
        if done.returncode:
            raise HostwardError(f"{host.name} cannot load the images: {done.stderr.strip()[-300:]}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(give, hosts))
