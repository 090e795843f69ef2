"""Finds the certificate authorities that this machine trusts.

OpenSSL looks only where it was built to look. The agent's Python, like any Python that the distribution did not build,
may look in a place that this distribution does not have, and would then trust no server at all.
"""

import os
import ssl
from pathlib import Path

BUNDLES = (
    "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",  # Fedora and RHEL. From Fedora 44, it is their only one.
    "etc/ssl/certs/ca-certificates.crt",  # Debian and Ubuntu
    "etc/pki/tls/certs/ca-bundle.crt",  # others of the Red Hat family
    "etc/ssl/ca-bundle.pem",  # SUSE
    "etc/ssl/cert.pem",
)
FOLDERS = ("etc/ssl/certs", "etc/pki/tls/certs")
"""Folders with a file for each authority, named by its hash. They serve on a machine that has no bundle."""


def system_bundle(root: Path = Path("/")) -> Path | None:
    """Give the file with all of the machine's authorities. An empty file, or a link to nothing, does not count."""
    for name in BUNDLES:
        path = root / name
        if os.path.isfile(path) and path.stat().st_size:
            return path
    return None


def use_system_authorities(root: Path = Path("/")) -> None:
    """Point OpenSSL at the machine's authorities, unless it has a bundle of its own or the user has named some.

    It sets OpenSSL's own variables, so it also reaches every library and child process. Call it before importing
    aiohttp, which reads the authorities when it is imported.
    """
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR") or ssl.get_default_verify_paths().cafile:
        return
    if bundle := system_bundle(root):
        os.environ["SSL_CERT_FILE"] = str(bundle)
    elif folders := [str(root / name) for name in FOLDERS if os.path.isdir(root / name)]:
        os.environ["SSL_CERT_DIR"] = os.pathsep.join(folders)
