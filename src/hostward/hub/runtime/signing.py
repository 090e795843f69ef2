"""Makes, signs and verifies the challenges by which a pool proves itself to a network broker.

Both keys are derived from the hub's CA key. So every replica has them, a backup needs nothing more, and a challenge
needs no storage until it is used.
"""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import jwt
import msgspec
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.kdf.hkdf import HKDF

from hostward.base.certs import KeyPair
from hostward.wire.broker import Code, Refusal

LIFETIME = 120
"""Seconds. Only the lending hub's clock counts."""
_REMEMBERED = 8

Use = Literal["bind", "members"]


class Challenge(msgspec.Struct, frozen=True):
    """What a broker asks a pool's hub to sign."""

    broker: str
    network: str
    pool: str
    serial: int
    """When it was made, in microseconds."""


class _Signed(msgspec.Struct, frozen=True):
    use: str
    challenge: str
    broker: str
    network: str
    pool: str
    digest: str = ""


@dataclass(frozen=True)
class Keys:
    """A hub's name, its signing key, and the key that authenticates its challenges."""

    hub: str
    signing: Ed25519PrivateKey
    challenges: bytes

    @staticmethod
    def of(authority: KeyPair) -> "Keys":
        key = serialization.load_pem_private_key(authority.key, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        secret = key.private_numbers().private_value.to_bytes((key.key_size + 7) // 8)
        seed, challenges = (
            HKDF(hashes.SHA256(), 32, None, use).derive(secret) for use in (b"signer 1", b"challenge 1")
        )
        fingerprint = x509.load_pem_x509_certificate(authority.certificate).fingerprint(hashes.SHA256())
        return Keys(f"hub-{fingerprint.hex()[:10]}", Ed25519PrivateKey.from_private_bytes(seed), challenges)

    @property
    def public_key(self) -> str:
        return base64.b64encode(self.signing.public_key().public_bytes_raw()).decode()

    def challenge(self, network: str, pool: str, now: float) -> str:
        return jwt.encode(msgspec.to_builtins(Challenge(self.hub, network, pool, int(now * 1e6))), self.challenges)

    def sign(self, challenge: str, pool: str, use: Use, digest: str = "") -> str:
        """Sign a challenge for a pool. The signer cannot verify the challenge, but only read its pool and network."""
        try:
            about = msgspec.convert(jwt.decode(challenge, options={"verify_signature": False}), Challenge)
        except (jwt.PyJWTError, ValueError, msgspec.ValidationError):
            raise Refusal(400, "That is not a challenge of a network broker.") from None
        if about.pool != pool:
            raise Refusal(403, f"The challenge is for another pool than {pool}.")
        if len(challenge) > 2048:
            raise Refusal(400, "That is longer than any challenge.")
        signed = _Signed(use, challenge, about.broker, about.network, pool, digest)
        return jwt.encode(msgspec.to_builtins(signed), self.signing, "EdDSA")

    def verify(
        self, signature: str, public_key: str, network: str, pool: str, use: Use, digest: str, now: float
    ) -> int:
        """Check a signature, and give the serial number of its challenge. The caller must spend that."""
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
        signed = _read(signature, key, "EdDSA", _Signed, "The signature is not by the key that is listed for its hub.")
        asked = _read(signed.challenge, self.challenges, "HS256", Challenge, "The challenge is not from this broker.")
        for each in (signed, asked):
            if (each.broker, each.network) != (self.hub, network):
                raise failed("The signature is for another network.")
            if each.pool != pool:
                raise failed("The signature is for another pool.")
        if (signed.use, signed.digest) != (use, digest):
            raise failed("The signature is for another request.")
        if abs(now - asked.serial / 1e6) > LIFETIME:
            raise failed(f"The challenge has expired. It is good for {LIFETIME} s: ask for another.")
        return int(asked.serial)


def spend(spent: Mapping[str, tuple[int, ...]], pool: str, serial: int, now: float) -> dict[str, tuple[int, ...]]:
    """Add a challenge to those that are used, or refuse it if it is used already.

    Only a pool's latest few are remembered, so a challenge that is older than all of those counts as used too. They are
    remembered for twice their lifetime, in case the replicas' clocks differ.
    """
    earlier = spent.get(pool, ())
    if serial in earlier or (len(earlier) >= _REMEMBERED and serial < min(earlier)):
        raise failed("The challenge has been used. Ask for another.")
    kept = {name: serials for name, serials in spent.items() if max(serials, default=0) / 1e6 > now - 2 * LIFETIME}
    return kept | {pool: tuple(sorted((*earlier, serial))[-_REMEMBERED:])}


def failed(message: str) -> Refusal:
    return Refusal(403, message, Code.CHECK_CERTIFICATE_ERROR)


def _read(token: str, key: Ed25519PublicKey | bytes, algorithm: str, shape: type[Any], otherwise: str) -> Any:
    try:
        return msgspec.convert(jwt.decode(token, key, [algorithm]), shape)
    except (jwt.PyJWTError, ValueError, msgspec.ValidationError):
        raise failed(otherwise) from None
