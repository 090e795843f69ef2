"""Creates a workload cluster's keys, kubeconfig and join tokens, under the names that Cluster API gives them."""

import hashlib
import secrets
from datetime import UTC, datetime, timedelta

import yaml
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from hostward.base import certs
from hostward.lab.cluster_api.objects import (
    CLUSTER_NAME,
    SECRET,
    Json,
    Objects,
    decoded,
    encoded,
    name_of,
    reference_to,
)

KEY_FILES = {
    "ca": ("ca.crt", "ca.key"),
    "etcd": ("etcd/ca.crt", "etcd/ca.key"),
    "proxy": ("front-proxy-ca.crt", "front-proxy-ca.key"),
    "sa": ("sa.pub", "sa.key"),
}
"""For each suffix of a Secret's name, the paths of its certificate and key below /etc/kubernetes/pki."""
TOKEN_LIFE = timedelta(minutes=15)


def secret(name: str, data: dict[str, bytes], cluster: str, owner: Json) -> Json:
    """Return the manifest of a Secret that belongs to a cluster."""
    metadata = {"name": name, "labels": {CLUSTER_NAME: cluster}, "ownerReferences": [reference_to(owner)]}
    return {"metadata": metadata, "type": "cluster.x-k8s.io/secret", "data": encoded(data)}


async def cluster_keys(store: Objects, cluster: Json) -> dict[str, certs.KeyPair]:
    """Return the cluster's key pairs. Create the Secrets that are missing, and `<cluster>-kubeconfig` too."""
    name, keys = name_of(cluster), {}
    for purpose in KEY_FILES:
        if not (stored := await store.get(SECRET, f"{name}-{purpose}")):
            pair = _signing_key() if purpose == "sa" else certs.new_authority(f"{name}-{purpose}", _for_years(10))
            data = {"tls.crt": pair.certificate, "tls.key": pair.key}
            stored = await store.create(SECRET, secret(f"{name}-{purpose}", data, name, cluster))
        keys[purpose] = certs.KeyPair(decoded(stored)["tls.crt"], decoded(stored)["tls.key"])
    if not await store.get(SECRET, f"{name}-kubeconfig"):
        data = {"value": _kubeconfig(name, endpoint_of(cluster), keys["ca"])}
        await store.create(SECRET, secret(f"{name}-kubeconfig", data, name, cluster))
    return keys


def endpoint_of(cluster: Json) -> str:
    return "{host}:{port}".format(**cluster["spec"]["controlPlaneEndpoint"])


def ca_cert_hash(authority: certs.KeyPair) -> str:
    """Return the hash of a CA's public key, as kubeadm's `caCertHashes` takes it."""
    key = x509.load_pem_x509_certificate(authority.certificate).public_key()
    return f"sha256:{hashlib.sha256(key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)).hexdigest()}"


async def new_token(workload: Objects) -> str:
    """Create a bootstrap token in the workload cluster, and return it."""
    token_id, token_secret = secrets.token_hex(3), secrets.token_hex(8)
    fields = {
        "token-id": token_id,
        "token-secret": token_secret,
        "expiration": f"{datetime.now(UTC) + TOKEN_LIFE:%FT%TZ}",
        "usage-bootstrap-authentication": "true",
        "usage-bootstrap-signing": "true",
        "auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token",
        "description": "Made by the lab's stand-in for Cluster API",
    }
    metadata = {"name": token_secret_name(token_id), "namespace": "kube-system"}
    await workload.create(SECRET, {"metadata": metadata, "type": "bootstrap.kubernetes.io/token", "stringData": fields})
    return f"{token_id}.{token_secret}"


def token_secret_name(token: str) -> str:
    return f"bootstrap-token-{token.partition('.')[0]}"


def _signing_key() -> certs.KeyPair:
    key = certs.new_key()
    public = key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    return certs.KeyPair(public, certs.key_pem(key))


def _for_years(years: int) -> certs.Validity:
    now = datetime.now(UTC)
    return now - timedelta(minutes=5), now + timedelta(days=365 * years)


def _kubeconfig(name: str, endpoint: str, authority: certs.KeyPair) -> bytes:
    admin, user = certs.issue(authority, "kubernetes-admin", _for_years(1), groups=["system:masters"]), f"{name}-admin"
    server = {"server": f"https://{endpoint}", **encoded({"certificate-authority-data": authority.certificate})}
    identity = encoded({"client-certificate-data": admin.certificate, "client-key-data": admin.key})
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": name, "cluster": server}],
        "users": [{"name": user, "user": identity}],
        "contexts": [{"name": f"{user}@{name}", "context": {"cluster": name, "user": user}}],
        "current-context": f"{user}@{name}",
    }
    return yaml.safe_dump(kubeconfig).encode()
