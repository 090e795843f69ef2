"""Real TLS handshakes by a Python whose OpenSSL has no authorities, on each distribution's layout of files."""

import os
import ssl
from pathlib import Path

import pytest

from hostward.base import certs
from hostward.base.trust import use_system_authorities

EXTRACTED = "etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem"
LAYOUTS = {
    "Debian": ("etc/ssl/certs/ca-certificates.crt", {}),
    "RHEL 9": (EXTRACTED, {"etc/pki/tls/certs/ca-bundle.crt": EXTRACTED}),
    "Fedora 44": (EXTRACTED, {}),
    "SUSE": (
        "var/lib/ca-certificates/ca-bundle.pem",
        {"etc/ssl/ca-bundle.pem": "var/lib/ca-certificates/ca-bundle.pem"},
    ),
    "a link to nothing": ("etc/ssl/cert.pem", {"etc/ssl/certs/ca-certificates.crt": "gone"}),
}


@pytest.fixture(autouse=True)
def _foreign_python(monkeypatch):
    for name in ("SSL_CERT_FILE", "SSL_CERT_DIR"):
        monkeypatch.setenv(name, "")  # so that the test's end puts it back
        monkeypatch.delenv(name)
    monkeypatch.setattr(ssl, "get_default_verify_paths", lambda: ssl.DefaultVerifyPaths(*[None] * 6))


def shake_hands(authority, folder):
    pair = certs.issue(authority, "mirror", certs.ALWAYS, hosts=["mirror.test"])
    (folder / "server.pem").write_bytes(pair.certificate + pair.key)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(folder / "server.pem")
    up, down = ssl.MemoryBIO(), ssl.MemoryBIO()
    client = ssl.create_default_context().wrap_bio(down, up, server_hostname="mirror.test")
    for side in (client, serving.wrap_bio(up, down, server_side=True)):
        with pytest.raises(ssl.SSLWantReadError):
            side.do_handshake()
    client.do_handshake()


def lay_out(root, bundle, links, content):
    for name in (bundle, *links):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
    (root / bundle).write_bytes(content)
    for name, target in links.items():
        (root / name).symlink_to(root / target)


@pytest.mark.parametrize("distribution", LAYOUTS)
def test_a_server_is_trusted_by_the_distributions_bundle(tmp_path, distribution):
    authority = certs.new_authority("site")
    lay_out(tmp_path, *LAYOUTS[distribution], authority.certificate)
    with pytest.raises(ssl.SSLCertVerificationError):
        shake_hands(authority, tmp_path)
    use_system_authorities(tmp_path)
    shake_hands(authority, tmp_path)


def test_a_machine_with_no_bundle_is_trusted_by_its_folder(tmp_path):
    lay_out(tmp_path, "etc/ssl/certs/ca-certificates.crt", {}, b"")
    use_system_authorities(tmp_path)
    assert ("SSL_CERT_FILE" in os.environ, Path(os.environ["SSL_CERT_DIR"])) == (False, tmp_path / "etc/ssl/certs")


def test_authorities_that_the_user_named_are_not_widened(tmp_path, monkeypatch):
    lay_out(tmp_path, EXTRACTED, {}, b"any")
    monkeypatch.setenv("SSL_CERT_DIR", "/theirs")
    use_system_authorities(tmp_path)
    assert "SSL_CERT_FILE" not in os.environ
