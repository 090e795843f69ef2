"""Runs the workload cluster `lab`: a control plane with no nodes, set up so that `kubeadm join` accepts it."""

import base64
import ssl
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from hostward.base import certs
from hostward.base.files import write_atomic
from hostward.install.parent_death import GO_TUNING
from hostward.install.store import commands
from hostward.install.store.folder import DataFolder
from hostward.lab import network, registry
from hostward.lab.binaries import NEWEST, Binaries
from hostward.lab.processes import Daemon, run, wait_for
from hostward.lab.record import Folder, Record
from hostward.lab.service import Service, is_http_ok, no_proxy_prefix, tools_cgroup

NAME = "lab"
PROGRAMS = ("etcd", "kube-apiserver", "kube-controller-manager", "kube-scheduler")
KUBELET_SETTINGS: dict[str, object] = {
    # Hosts share this machine's disk. The kubelet must not evict pods or delete images, however full that is.
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"memory.available": "100Mi", "nodefs.available": "0%", "imagefs.available": "0%"},
}


def url(record: Record) -> str:
    return f"https://{record.address}:{record.ports.api}"


def start(folder: Folder, lab_binaries: Binaries) -> list[Daemon]:
    """Start the control plane's programs that are not running, and return those that were started.

    When this returns, the API is ready and has kubeadm's objects. The controllers may still be starting.
    """
    record, data = folder.load(), DataFolder(folder.path / "cluster")
    for path in (data.path, data.etcd, data.pki, data.run):
        path.mkdir(0o700, exist_ok=True)
    if not folder.cluster_kubeconfig.exists():
        _make_keys(folder, record, data.pki)

    def launch(name: str, flags: Mapping[str, object]) -> list[Daemon]:
        words = [f"--{flag}={value}" for flag, value in flags.items()]
        return Service(folder, name).start(
            [*_clean_environment_prefix(), lab_binaries.control_plane / name, *words], cwd=data.run
        )

    etcd = commands.etcd(lab_binaries.etcd, data)
    started: list[Daemon] = []
    if not Service(folder, "etcd").pid():
        for socket in etcd.sockets:
            socket.unlink(missing_ok=True)
        started += Service(folder, "etcd").start(
            [*_clean_environment_prefix(), etcd.program, *etcd.arguments], data.run
        )
    started += launch("kube-apiserver", _api_server_flags(record, etcd.sockets[0].name))
    wait_for(lambda: is_ready(folder), f"the cluster is not ready. See {folder.log('kube-apiserver')}.", *started)

    client = {
        "kubeconfig": folder.cluster_kubeconfig,
        "leader-elect": "false",
        "secure-port": 0,
    }
    started += launch("kube-controller-manager", client | _CONTROLLER_FLAGS)
    started += launch("kube-scheduler", client)
    _upload_kubeadm_objects(folder, record, lab_binaries.releases[NEWEST] / "kubeadm", data.path)
    return started


def _clean_environment_prefix() -> list[str]:
    """Return a command prefix that clears the environment, except for the variables that tune Go."""
    kept = " ".join(f'${{{name}:+"{name}=${name}"}}' for name in GO_TUNING)
    return ["sh", "-c", f'exec env -i {kept} "$@"', "sh"]


def is_ready(folder: Folder) -> bool:
    record, authority = folder.load(), folder.path / "cluster/pki/ca.crt"
    if not authority.exists():
        return False
    return is_http_ok(record.address, record.ports.api, "/readyz", ssl.create_default_context(cafile=authority))


def wait_for_controllers(folder: Folder, started: list[Daemon]) -> None:
    """Wait until the default service account exists, since no pod can be created before that."""
    record = folder.load()
    get = [
        *no_proxy_prefix(record),
        *kubectl(folder, folder.cluster_kubeconfig),
        "get",
        "serviceaccounts",
        "--output=name",
    ]
    failure = f"the cluster's controllers have not started. See {folder.log('kube-controller-manager')}."
    wait_for(lambda: run(get, inside=tools_cgroup(record), what="kubectl get"), failure, *started)


def kubectl(folder: Folder, kubeconfig: Path) -> list[str]:
    return [str(folder.kubectl), f"--kubeconfig={kubeconfig}", f"--cache-dir={folder.path / 'state/kubectl'}"]


_CONTROLLER_FLAGS: dict[str, object] = {
    "controllers": "*,bootstrapsigner,tokencleaner",
    "cluster-signing-cert-file": "../pki/ca.crt",
    "cluster-signing-key-file": "../pki/ca.key",
    "root-ca-file": "../pki/ca.crt",
    "service-account-private-key-file": "../pki/service-accounts.key",
    "flex-volume-plugin-dir": "volume-plugins",  # or it makes a folder in the machine's /usr
}


def _api_server_flags(record: Record, etcd_socket: str) -> dict[str, object]:
    return {
        "etcd-servers": f"unix:///proc/self/cwd/{etcd_socket}",
        "bind-address": record.address,
        "advertise-address": record.address,
        "secure-port": record.ports.api,
        "service-cluster-ip-range": network.SERVICE_RANGE,
        "tls-cert-file": "../pki/server.crt",
        "tls-private-key-file": "../pki/server.key",
        "client-ca-file": "../pki/ca.crt",
        "kubelet-client-certificate": "../pki/admin.crt",
        "kubelet-client-key": "../pki/admin.key",
        "kubelet-preferred-address-types": "InternalIP",
        "authorization-mode": "Node,RBAC",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "allow-privileged": "true",
        "service-account-issuer": "https://kubernetes.default.svc.cluster.local",
        "service-account-key-file": "../pki/service-accounts.key",
        "service-account-signing-key-file": "../pki/service-accounts.key",
        "shutdown-watch-termination-grace-period": "1s",
    }


def _make_keys(folder: Folder, record: Record, pki: Path) -> None:
    authority = certs.new_authority("hostward-lab")
    names = [record.address, "10.96.0.1", "kubernetes", "kubernetes.default.svc"]
    admin = certs.issue(authority, "lab-admin", certs.ALWAYS, groups=["system:masters"])
    server = certs.issue(authority, "kube-apiserver", certs.ALWAYS, hosts=names)
    for name, pair in {"ca": authority, "server": server, "admin": admin}.items():
        write_atomic(pki / f"{name}.crt", pair.certificate)
        write_atomic(pki / f"{name}.key", pair.key)
    write_atomic(pki / "service-accounts.key", certs.key_pem(certs.new_key()))
    ca, certificate, key = (
        base64.b64encode(pem).decode() for pem in (authority.certificate, admin.certificate, admin.key)
    )
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": NAME,
        "contexts": [{"name": NAME, "context": {"cluster": NAME, "user": "lab-admin"}}],
        "clusters": [{"name": NAME, "cluster": {"server": url(record), "certificate-authority-data": ca}}],
        "users": [{"name": "lab-admin", "user": {"client-certificate-data": certificate, "client-key-data": key}}],
    }
    write_atomic(folder.cluster_kubeconfig, yaml.safe_dump(kubeconfig, sort_keys=False), owner=record.owner)


def _upload_kubeadm_objects(folder: Folder, record: Record, kubeadm: Path, data: Path) -> None:
    done, config = data / "uploaded", data / "kubeadm.yaml"
    if done.exists():
        return
    documents = [
        {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "InitConfiguration",
            "localAPIEndpoint": {"advertiseAddress": record.address, "bindPort": record.ports.api},
            "nodeRegistration": {"name": NAME, "criSocket": "unix:///run/containerd/containerd.sock"},
            "bootstrapTokens": [{"ttl": "1s"}],  # kubeadm always makes one, and nobody needs it
        },
        {
            "apiVersion": "kubeadm.k8s.io/v1beta4",
            "kind": "ClusterConfiguration",
            "clusterName": NAME,
            "imageRepository": registry.address(record),
            "kubernetesVersion": f"v{NEWEST}",  # or kubeadm asks the internet
            "controlPlaneEndpoint": f"{record.address}:{record.ports.api}",
            "networking": {"serviceSubnet": network.SERVICE_RANGE, "podSubnet": network.POD_RANGE},
            "dns": {"disabled": True},
            "proxy": {"disabled": True},
        },
        {
            "apiVersion": "kubelet.config.k8s.io/v1beta1",
            "kind": "KubeletConfiguration",
            # This kubeadm runs on the machine, which is no node. It must not pass on the machine's systemd-resolved.
            "resolvConf": "/etc/resolv.conf",
            **KUBELET_SETTINGS,
        },
    ]
    write_atomic(config, yaml.safe_dump_all(documents))

    def phase(*words: str) -> None:
        files = [f"--config={config}", f"--kubeconfig={folder.cluster_kubeconfig}"]
        command = [*no_proxy_prefix(record), str(kubeadm), "init", "phase", *words, *files]
        run(command, inside=tools_cgroup(record), what=f"kubeadm init phase {words[0]}")

    phases = [("upload-config", "kubeadm"), ("upload-config", "kubelet"), ("bootstrap-token", "--skip-token-print")]
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda words: phase(*words), phases))
    done.touch()
