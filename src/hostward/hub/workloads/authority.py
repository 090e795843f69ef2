"""Creates the keys of a cluster that the hub provisions, and signs logins with them."""

import base64
import contextlib
from collections.abc import Mapping
from datetime import datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from hostward.api.api_servers import ApiServer, worth_trying
from hostward.api.clusters import HostwardCluster
from hostward.api.core import Secret
from hostward.base import certs
from hostward.base.errors import HostwardError, InputError
from hostward.base.net import host_port
from hostward.hub.workloads.connect import ANY_API_SERVER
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


def any_server_at(url: str) -> dict[str, str]:
    """Give the fields of a kubeconfig's cluster for an address that the server's certificate need not have."""
    return {"server": url, "tls-server-name": ANY_API_SERVER}


def login_server(cluster: HostwardCluster, servers: tuple[ApiServer, ...]) -> dict[str, str] | None:
    """Give the fields of the cluster in the hub's kubeconfig, or None while the cluster has no address."""
    if endpoint := cluster.outside_endpoint:
        return {"server": f"https://{host_port(endpoint.host, endpoint.port)}"}
    return any_server_at(worth_trying(servers)[0].url) if servers else None


def kubeconfig(
    contexts: Mapping[str, Mapping[str, str]], keys: Secret, user: str, group: str, now: datetime, lasts: timedelta
) -> bytes:
    """Sign a client certificate, and put it in a kubeconfig.

    `contexts` has the fields of each context's cluster but the CA, by name. The first is the current one.
    """
    current = next(iter(contexts))
    ca = certs.KeyPair(keys.data.get("tls.crt", b""), keys.data.get("tls.key", b""))
    try:
        login = certs.issue(ca, user, (now - _BACKDATED, now + lasts), groups=[group])
    except (ValueError, TypeError):
        raise HostwardError(f"The Secret {keys.name} holds no CA with its key, as tls.crt and tls.key.") from None
    credentials = {"client-certificate-data": _encoded(login.certificate), "client-key-data": _encoded(login.key)}
    trust = {"certificate-authority-data": _encoded(ca.certificate)}
    document = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": {**server, **trust}} for name, server in contexts.items()],
        "users": [{"name": current, "user": credentials}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": current}} for name in contexts],
        "current-context": current,
    }
    return yaml.safe_dump(document, sort_keys=False).encode()


def hub_login(cluster: str, server: Mapping[str, str], keys: Secret, stored: bytes, now: datetime) -> bytes:
    """Give the hub's own kubeconfig for the cluster: the stored one, or a new one if that is due for renewal."""
    with contextlib.suppress(InputError, ValueError):
        access = parse_untrusted_kubeconfig(stored)
        pem = access.credentials.certificate
        since = x509.load_pem_x509_certificate(pem if isinstance(pem, bytes) else b"").not_valid_before_utc
        same = (access.server, access.authority) == (server["server"], keys.data.get("tls.crt"))
        if same and since <= now < since + HUB_LOGIN_RENEWED_AFTER:
            return stored
    return kubeconfig({cluster: server}, keys, "hostward-hub", "system:masters", now, HUB_LOGIN_LASTS)


def _encoded(data: bytes) -> str:
    return base64.b64encode(data).decode()
