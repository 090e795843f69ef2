"""Builds the command line of each program of the store. All of them run in the data folder's `run` directory."""

from collections.abc import Mapping
from pathlib import Path

import yaml

from hostward.install.store.folder import LOOPBACK, DataFolder
from hostward.install.store.pki import CONTROLLERS_USER, HUB_USER, Pki
from hostward.install.store.process import Command

# etcd wants host:port even of a socket. Relative names also keep clear of the 107-byte limit on a socket's path.
CLIENT_SOCKET = "etcd.sock:0"
_PEER_SOCKET = "peer.sock:0"


def etcd(bin_dir: Path, folder: DataFolder, data_dir: Path | None = None) -> Command:
    flags = {
        "name": "hostward",
        "data-dir": data_dir or folder.etcd,
        "listen-client-urls": f"unix://{CLIENT_SOCKET}",
        "advertise-client-urls": f"unix://{CLIENT_SOCKET}",
        "listen-peer-urls": f"unix://{_PEER_SOCKET}",
        "initial-advertise-peer-urls": f"unix://{_PEER_SOCKET}",
        "initial-cluster": f"hostward=unix://{_PEER_SOCKET}",
        # A lone member still waits out one election at each start.
        "heartbeat-interval": 20,
        "election-timeout": 100,
        "quota-backend-bytes": 8 * 2**30,
        "snapshot-count": 10000,
    }
    return Command(
        bin_dir / "etcd", _as_arguments(flags), sockets=[folder.run / CLIENT_SOCKET, folder.run / _PEER_SOCKET]
    )


def api_server(bin_dir: Path, folder: DataFolder, pki: Pki, port: int) -> Command:
    flags = {
        "etcd-servers": f"unix:///proc/self/cwd/{CLIENT_SOCKET}",
        "bind-address": LOOPBACK,
        "advertise-address": LOOPBACK,
        "secure-port": port,
        "endpoint-reconciler-type": "none",
        "service-cluster-ip-range": "10.96.0.0/24",
        "tls-cert-file": pki.server,
        "tls-private-key-file": pki.server,
        "client-ca-file": pki.ca,
        "authorization-mode": "RBAC",
        "service-account-issuer": "https://store.hostward.internal",
        "service-account-key-file": pki.service_account_key,
        "service-account-signing-key-file": pki.service_account_key,
        "event-ttl": "168h",
        "audit-policy-file": folder.audit_policy,
        "audit-log-path": folder.logs / "audit.log",
        "audit-log-maxsize": 20,
        "audit-log-maxbackup": 5,
        # Without this, open watches hold up a shutdown for a minute.
        "shutdown-watch-termination-grace-period": "1s",
        "profiling": "false",
    }
    return Command(bin_dir / "kube-apiserver", _as_arguments(flags))


def controller_manager(bin_dir: Path, folder: DataFolder, pki: Pki) -> Command:
    flags = {
        "kubeconfig": folder.controllers_kubeconfig,
        "controllers": "garbagecollector,namespace,serviceaccount,serviceaccount-token,clusterrole-aggregation",
        "service-account-private-key-file": pki.service_account_key,
        "root-ca-file": pki.ca,
        "leader-elect": "false",
        "secure-port": 0,
    }
    return Command(bin_dir / "kube-controller-manager", _as_arguments(flags))


def audit_policy() -> str:
    """Return an audit policy that records who changed what.

    It leaves out request bodies, which may hold secrets, and the requests of the hub and of the store itself.
    """
    access_reviews = [{"group": "authorization.k8s.io"}, {"group": "authentication.k8s.io"}]
    rules = [
        {"level": "None", "users": [HUB_USER, CONTROLLERS_USER, "system:apiserver"]},
        {"level": "None", "resources": access_reviews},
        {"level": "Metadata", "verbs": ["create", "update", "patch", "delete", "deletecollection"]},
    ]
    policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "omitStages": ["RequestReceived"], "rules": rules}
    return yaml.safe_dump(policy)


def _as_arguments(flags: Mapping[str, object]) -> list[str]:
    return [f"--{name}={value}" for name, value in flags.items()]
