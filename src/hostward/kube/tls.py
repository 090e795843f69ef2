"""Makes TLS contexts from PEM in memory."""

import contextlib
import os
import ssl
from collections.abc import Iterator

from hostward.base.errors import InputError


def tls_context(
    authority: bytes, certificate: bytes = b"", key: bytes = b"", *, insecure: bool = False
) -> ssl.SSLContext:
    """Trust only `authority` or, with none, the system's authorities."""
    # Not create_default_context: from Python 3.13 it refuses the authorities of older clusters.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # as in Go, an intermediate may be the root of trust
    if insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif not authority:
        context.load_default_certs()
    else:
        try:
            context.load_verify_locations(cadata=authority.decode("ascii", "ignore"))
        except (ssl.SSLError, ValueError):
            raise InputError("The certificate authority is not a PEM certificate.") from None
    if certificate:
        try:
            load_key_pair(context, certificate, key)
        except OSError:
            raise InputError("The client certificate and key are not a matching, unencrypted PEM pair.") from None
    return context


def load_key_pair(context: ssl.SSLContext, certificate: bytes, key: bytes) -> None:
    with _as_path(certificate) as certificate_path, _as_path(key) as key_path:
        context.load_cert_chain(certificate_path, key_path, password=b"")  # never prompt


@contextlib.contextmanager
def _as_path(data: bytes) -> Iterator[str]:
    """Give a path from which the data can be read. `ssl` loads keys only by path, and a pipe never reaches a disk."""
    reader, writer = os.pipe()
    try:
        try:
            os.set_blocking(writer, False)  # what does not fit is cut off, and fails to load
            os.write(writer, data)
        finally:
            os.close(writer)
        yield f"/dev/fd/{reader}"
    finally:
        os.close(reader)
