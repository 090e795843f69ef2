"""Ed25519 keys, by which agents prove who they are."""

import base64
import hashlib
from pathlib import Path

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from hostward.base.errors import HostwardError
from hostward.base.files import write_atomic


def load_or_create(path: Path) -> Ed25519PrivateKey:
    """Read a private key, or make one. The file holds 32 bytes in base64, since PEM would cost an agent 2 MiB."""
    if not path.exists():
        write_atomic(path, base64.b64encode(Ed25519PrivateKey.generate().private_bytes_raw()) + b"\n")
    try:
        return Ed25519PrivateKey.from_private_bytes(base64.b64decode(path.read_bytes()))
    except ValueError:
        raise HostwardError(
            f"{path} is not an Ed25519 key. Restore it, or delete it and enrol this host anew."
        ) from None


def verifies(public_key: bytes, signature: bytes, message: bytes) -> bool:
    try:
        Ed25519PublicKey.from_public_bytes(public_key).verify(signature, message)
    except (ValueError, InvalidSignature):
        return False
    return True


def fingerprint(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:32]
