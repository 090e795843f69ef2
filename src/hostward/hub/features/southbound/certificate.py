"""Loads the southbound port's certificate, and loads it again when its files change."""

import contextlib
import logging
import os
from pathlib import Path

import grpc
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from hostward.base.certs import KeyPair
from hostward.base.errors import InputError, describe

log = logging.getLogger(__name__)

_FILE_LIMIT = 2**20


def read_key_pair(certificate_file: Path, key_file: Path) -> KeyPair:
    """Read and check a certificate and its key. gRPC says nothing of a pair that it cannot use."""
    try:
        chain = x509.load_pem_x509_certificates(read_pem(certificate_file))
    except ValueError:
        raise InputError(f"{certificate_file} holds no PEM certificate.") from None
    try:
        key = serialization.load_pem_private_key(read_pem(key_file), None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise InputError(f"{key_file} holds no PEM private key, or one that needs a password.") from None
    if not isinstance(key, rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey):
        raise InputError(f"gRPC cannot serve the kind of key in {key_file}. Use RSA or ECDSA.")
    if chain[0].public_key() != key.public_key():
        raise InputError(f"{key_file} is not the key of the first certificate in {certificate_file}.")
    pem = serialization.Encoding.PEM
    return KeyPair(
        b"".join(certificate.public_bytes(pem) for certificate in chain),
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
    )


def read_pem(path: Path) -> bytes:
    """Read a PEM file, up to a size limit."""
    try:
        with path.open("rb") as file:
            return file.read(_FILE_LIMIT)
    except OSError as error:
        raise InputError(f"Cannot read {describe(error)}.") from None


class Certificate:
    """The operator's certificate and key, as gRPC credentials that follow the files."""

    def __init__(self, certificate_file: Path, key_file: Path) -> None:
        self._files = (certificate_file, key_file)
        self._stamp = self._stamp_now()
        self._first = read_key_pair(*self._files)

    def credentials(self) -> grpc.ServerCredentials:
        return grpc.dynamic_ssl_server_credentials(_configuration(self._first), self._renewed)  # type: ignore[arg-type]

    def _renewed(self) -> grpc.ServerCertificateConfiguration | None:
        """Give the new certificate if its files have changed, or None. gRPC calls this before each handshake."""
        if (stamp := self._stamp_now()) == self._stamp:
            return None
        self._stamp = stamp
        try:
            return _configuration(read_key_pair(*self._files))
        except InputError as error:
            log.warning("The southbound port keeps its old certificate: %s", error)
            return None

    def _stamp_now(self) -> list[tuple[int, int, int]]:
        with contextlib.suppress(OSError):
            return [(found.st_ino, found.st_ctime_ns, found.st_size) for found in map(os.stat, self._files)]
        return []


def _configuration(pair: KeyPair) -> grpc.ServerCertificateConfiguration:
    return grpc.ssl_server_certificate_configuration([(pair.key, pair.certificate)])
