"""Makes the user name, certificate and rights with which a node's network policy enforcer logs in.

Each node has a user of its own, which may only list and watch pods, namespaces and policies. The Node owns its binding.
So the certificate can last for years without the hub, and is still of no use once the Node is deleted.
"""

import hashlib
from datetime import datetime, timedelta
from typing import Any

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec

from hostward.api.core import Node, Secret
from hostward.api.machines import HostwardMachine
from hostward.api.meta import Kind
from hostward.api.names import CLAIM, MANAGED_BY
from hostward.base import certs
from hostward.base.errors import HostwardError

ROLE_NAME = "hostward:network-policy"
_RBAC = "rbac.authorization.k8s.io"
ROLE_KIND = Kind(_RBAC, "v1", "ClusterRole", "clusterroles", namespaced=False)
BINDING_KIND = Kind(_RBAC, "v1", "ClusterRoleBinding", "clusterrolebindings", namespaced=False)
_LABELS = {MANAGED_BY: "hostward-hub"}
ROLE = {
    "metadata": {"name": ROLE_NAME, "labels": _LABELS},
    "rules": [
        {"apiGroups": [""], "resources": ["pods", "namespaces"], "verbs": ["list", "watch"]},
        {"apiGroups": ["networking.k8s.io"], "resources": ["networkpolicies"], "verbs": ["list", "watch"]},
    ],
}
LASTS, RENEWED_BEFORE = timedelta(days=3650), timedelta(days=1825)


def user_of(machine: HostwardMachine) -> str:
    """Name the enforcer's user. The name covers the claim, so a later node of the same name is another user."""
    claim = f"{machine.name}/{machine.metadata.annotations.get(CLAIM, '')}"
    return f"{ROLE_NAME}:{hashlib.sha256(claim.encode()).hexdigest()[:16]}"


def binding_of(node: Node, user: str) -> dict[str, Any]:
    """Make the ClusterRoleBinding of one node's enforcer."""
    return {
        "metadata": {"name": f"{ROLE_NAME}:{node.name}", "labels": _LABELS, "ownerReferences": [node.as_owner()]},
        "roleRef": {"apiGroup": _RBAC, "kind": ROLE_KIND.name, "name": ROLE_NAME},
        "subjects": [{"apiGroup": _RBAC, "kind": "User", "name": user}],
    }


def is_current(certificate: str, public_key: str, user: str, now: datetime) -> bool:
    """Whether the certificate is for this key and user, and not due for renewal."""
    try:
        found = x509.load_pem_x509_certificate(certificate.encode())
    except ValueError:
        return False
    is_same = found.public_key() == _read_key(public_key) and found.subject.rfc4514_string() == f"CN={user}"
    return is_same and now < found.not_valid_after_utc - RENEWED_BEFORE


def sign(keys: Secret, public_key: str, user: str, now: datetime) -> str:
    """Sign the enforcer's key with the cluster's CA, which is in `keys`. The host chooses nothing but the key."""
    authority = certs.KeyPair(keys.data.get("tls.crt", b""), keys.data.get("tls.key", b""))
    try:
        return certs.certify(authority, _read_key(public_key), user, (now - timedelta(days=1), now + LASTS)).decode()
    except (ValueError, TypeError):
        raise HostwardError(f"The Secret {keys.name} holds no CA with its key, as tls.crt and tls.key.") from None


def _read_key(pem: str) -> ec.EllipticCurvePublicKey:
    try:
        key = serialization.load_pem_public_key(pem.encode())
    except (ValueError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        raise HostwardError("Its host reports a key that is not an ECDSA public key.")
    return key
