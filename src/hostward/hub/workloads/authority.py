"""Creates the keys of a cluster that the hub provisions, and signs logins with them."""

import base64
import contextlib
from datetime import datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.base import certs
from hostward.base.errors import HostwardError, InputError
from hostward.base.net import host_port
from hostward.kube.client import Client
from hostward.kube.config import parse_untrusted_kubeconfig

FORMAT = b"1"
HUB_LOGIN_LASTS = timedelta(days=90)
HUB_LOGIN_RENEWED_AFTER = timedelta(days=30)
_BACKDATED = timedelta(minutes=5)
_AUTHORITIES = {
    "tls": ("ca", "kubernetes"),
    "etcd": ("etcd/ca", "etcd-ca"),
    "front-proxy": ("front-proxy-ca", "front-proxy-ca"),
}
"""By the stem of its keys in the Secret: that of its files on a control plane, and its name."""
_FILES = {f"{stem}.{end}": f"{file}.{end}" for stem, (file, _) in _AUTHORITIES.items() for end in ("crt", "key")}
_FILES |= {name: name for name in ("sa.key", "sa.pub")}


def new_keys(now: datetime) -> dict[str, bytes]:
    """Generate the three CAs and the service account key that kubeadm shares among control planes."""
    signer = certs.new_key()
    public = signer.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    data = {"format": FORMAT, "sa.key": certs.key_pem(signer), "sa.pub": public}
    for stem, (_, name) in _AUTHORITIES.items():
        authority = certs.new_authority(name, (now - timedelta(days=1), now + timedelta(days=36500)))
        data |= {f"{stem}.crt": authority.certificate, f"{stem}.key": authority.key}
    return data


async def read_keys(store: Client, cluster: HostwardCluster) -> Secret:
    """Read the Secret with the cluster's CA, and raise if it is gone."""
    secret = await store.get(Secret, cluster.authority_name, cluster.namespace)
    if secret is None:
        raise HostwardError(f"The Secret {cluster.authority_name}, which holds the cluster's CA, is gone. Restore it.")
    return secret


def shared_files(keys: Secret) -> dict[str, str]:
    """Give the keys by their paths under a control plane's pki folder. Raise if the Secret is incomplete."""
    if keys.data.get("format") != FORMAT or not _FILES.keys() <= keys.data.keys():
        raise HostwardError(f"The Secret {keys.name} was not made by this hub, or by one as old. Delete it first.")
    return {file: keys.data[key].decode(errors="replace") for key, file in _FILES.items()}


def server_of(cluster: HostwardCluster) -> str:
    """Give the URL of the cluster's endpoint, or nothing while it has none."""
    endpoint = cluster.spec.control_plane_endpoint
    return f"https://{host_port(endpoint.host, endpoint.port)}" if endpoint else ""


def kubeconfig(
    name: str, server: dict[str, str], keys: Secret, user: str, group: str, now: datetime, lasts: timedelta
) -> bytes:
    """Sign a client certificate, and put it in a kubeconfig. `server` has the fields of its cluster but the CA."""
    ca = certs.KeyPair(keys.data.get("tls.crt", b""), keys.data.get("tls.key", b""))
    try:
        login = certs.issue(ca, user, (now - _BACKDATED, now + lasts), groups=[group])
    except (ValueError, TypeError):
        raise HostwardError(f"The Secret {keys.name} holds no CA with its key, as tls.crt and tls.key.") from None
    credentials = {"client-certificate-data": _encoded(login.certificate), "client-key-data": _encoded(login.key)}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {**server, "certificate-authority-data": _encoded(ca.certificate)}}],
        "users": [{"name": name, "user": credentials}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
        "current-context": name,
    }
    return yaml.safe_dump(document, sort_keys=False).encode()


def hub_login(cluster: HostwardCluster, keys: Secret, stored: bytes, now: datetime) -> bytes:
    """Give the hub's own kubeconfig for the cluster: the stored one, or a new one if that is due for renewal."""
    with contextlib.suppress(InputError, ValueError):
        access = parse_untrusted_kubeconfig(stored)
        pem = access.credentials.certificate
        since = x509.load_pem_x509_certificate(pem if isinstance(pem, bytes) else b"").not_valid_before_utc
        same = (access.server, access.authority) == (server_of(cluster), keys.data.get("tls.crt"))
        if same and since <= now < since + HUB_LOGIN_RENEWED_AFTER:
            return stored
    server = {"server": server_of(cluster)}
    return kubeconfig(cluster.name, server, keys, "hostward-hub", "system:masters", now, HUB_LOGIN_LASTS)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
