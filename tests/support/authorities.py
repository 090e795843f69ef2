"""Makes certificate authorities that look like those of other programs."""

import hashlib
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519

from hostward.base.certs import KeyPair


def cert_manager_style_ca(key=None, *, name="ca", days=90, ca=True, signs=True, signer=None, more=()):
    """Return a CA whose key identifier is a truncated SHA-256, as Go 1.25 makes it, and not the usual SHA-1."""
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)] if name else [])
    public = key.public_key().public_bytes(serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo)
    validity = now - timedelta(days=2), now + timedelta(days=days)
    builder = x509.CertificateBuilder(subject, subject, key.public_key(), x509.random_serial_number(), *validity)
    builder = builder.add_extension(x509.BasicConstraints(ca, None), critical=True)
    builder = builder.add_extension(x509.KeyUsage(True, False, True, False, False, signs, *[False] * 3), critical=True)
    for extension in (x509.SubjectKeyIdentifier(hashlib.sha256(public).digest()[:20]), *more):
        builder = builder.add_extension(extension, critical=False)
    made = builder.sign(signer or key, None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256())
    pem = serialization.Encoding.PEM
    return KeyPair(
        made.public_bytes(pem), key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    )
