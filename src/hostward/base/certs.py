"""X.509 authorities and the certificates they sign. Keys are P-256, because gRPC cannot serve Ed25519."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TypeVar

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

E = TypeVar("E", bound=x509.ExtensionType)
Signer = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey
Validity = tuple[datetime, datetime]
ALWAYS: Validity = (datetime(1970, 1, 1, tzinfo=UTC), datetime(9999, 12, 31, tzinfo=UTC))


@dataclass(frozen=True)
class KeyPair:
    """A certificate and its private key, both PEM."""

    certificate: bytes
    key: bytes = field(repr=False)


def new_key() -> ec.EllipticCurvePrivateKey:
    return ec.generate_private_key(ec.SECP256R1())


def key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    # Not PKCS #8: the API server reads a service-account key's public half from this form only.
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return key.private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption())


def new_authority(name: str, validity: Validity = ALWAYS) -> KeyPair:
    key = new_key()
    subject = _subject(name, ())
    usage = x509.KeyUsage(True, False, False, False, False, True, True, False, False)  # sign data, certificates, CRLs
    builder = (
        _builder(subject, subject, key.public_key(), validity)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
    )
    return KeyPair(_signed(builder, key), key_pem(key))


def issue(
    authority: KeyPair, name: str, validity: Validity, *, groups: Sequence[str] = (), hosts: Sequence[str] = ()
) -> KeyPair:
    """Sign a server certificate for `hosts` or, with none, a client certificate for the user `name` in `groups`."""
    key = new_key()
    return KeyPair(certify(authority, key.public_key(), name, validity, groups=groups, hosts=hosts), key_pem(key))


def certify(
    authority: KeyPair,
    key: ec.EllipticCurvePublicKey,
    name: str,
    validity: Validity,
    *,
    groups: Sequence[str] = (),
    hosts: Sequence[str] = (),
) -> bytes:
    """Do as `issue` does, for a key that someone else holds."""
    issuer = x509.load_pem_x509_certificate(authority.certificate)
    issuer_key = serialization.load_pem_private_key(authority.key, None)
    if not isinstance(issuer_key, Signer):
        raise ValueError("the authority's key is neither an elliptic-curve key nor RSA")
    purpose = ExtendedKeyUsageOID.SERVER_AUTH if hosts else ExtendedKeyUsageOID.CLIENT_AUTH
    # Verifiers match this with the authority's own identifier, which its maker may have worked out in any way.
    identifier = _extension(issuer, x509.SubjectKeyIdentifier)
    identifier = identifier or x509.SubjectKeyIdentifier.from_public_key(issuer_key.public_key())
    named = x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(identifier)
    builder = (
        _builder(_subject(name, groups), issuer.subject, key, validity)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([purpose]), critical=False)
        .add_extension(named, critical=False)
    )
    if hosts:
        builder = builder.add_extension(x509.SubjectAlternativeName(map(_general_name, hosts)), critical=False)
    return _signed(builder, issuer_key)


def checked_authority(given: KeyPair, now: datetime) -> KeyPair:
    """Check a CA that someone else made, and give it in the form in which a hub keeps its own.

    A ValueError says why agents could not trust it.
    """
    try:
        certificate = x509.load_pem_x509_certificate(given.certificate)
        key = serialization.load_pem_private_key(given.key, None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise ValueError("it needs a certificate and a private key with no password, both as PEM") from None
    if not isinstance(key, ec.EllipticCurvePrivateKey) or not isinstance(key.curve, ec.SECP256R1 | ec.SECP384R1):
        raise ValueError("its key must be ECDSA on P-256 or P-384 (in cert-manager, privateKey.algorithm: ECDSA)")
    basic, usage = _extension(certificate, x509.BasicConstraints), _extension(certificate, x509.KeyUsage)
    purposes = _extension(certificate, x509.ExtendedKeyUsage)
    faults = {
        "the key is not the certificate's": key.public_key() != certificate.public_key(),
        "it is no CA (in cert-manager, isCA: true)": not (basic and basic.ca),
        "its key usage must allow signing certificates": not (usage and usage.key_cert_sign),
        "its extended key usage must allow servers": purposes and ExtendedKeyUsageOID.SERVER_AUTH not in purposes,
        "it has no subject (in cert-manager, commonName)": not list(certificate.subject),
        "it must be self-signed, since it is the agents' only root": not _is_self_signed(certificate),
        "it must have no name constraints": _extension(certificate, x509.NameConstraints),
        "it has expired": certificate.not_valid_after_utc <= now,
    }
    if fault := next((text for text, found in faults.items() if found), None):
        raise ValueError(fault)
    return KeyPair(certificate.public_bytes(serialization.Encoding.PEM), key_pem(key))


def expiry(pair: KeyPair) -> datetime:
    return x509.load_pem_x509_certificate(pair.certificate).not_valid_after_utc


def _is_self_signed(certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(certificate)
    except (ValueError, TypeError, InvalidSignature):
        return False
    return True


def _extension(certificate: x509.Certificate, kind: type[E]) -> E | None:
    return next((each.value for each in certificate.extensions if isinstance(each.value, kind)), None)


def _subject(name: str, groups: Sequence[str]) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups]
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _general_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _builder(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePublicKey, validity: Validity
) -> x509.CertificateBuilder:
    builder = x509.CertificateBuilder(issuer, subject, key, x509.random_serial_number(), *validity)
    return builder.add_extension(x509.SubjectKeyIdentifier.from_public_key(key), critical=False)


def _signed(builder: x509.CertificateBuilder, signer: Signer) -> bytes:
    return builder.sign(signer, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)
