"""Tests the renewal and repair of the store's certificates."""

from datetime import timedelta

import pytest
from cryptography import x509

from hostward.base import clock
from hostward.base.errors import HostwardError
from hostward.install.store.folder import DataFolder
from hostward.install.store.pki import Pki


@pytest.fixture
def folder(tmp_path):
    folder = DataFolder(tmp_path)
    with folder.claimed():
        start(folder)
        yield folder


def start(folder):
    Pki(folder, "https://127.0.0.1:20000", timedelta(days=365)).refresh()
    return {path.name: path.read_bytes() for path in [folder.kubeconfig, *folder.pki.iterdir()]}


def changed(before, after):
    return {name for name in before if before[name] != after[name]}


@pytest.mark.parametrize(("days", "renewed"), [(0, False), (180, False), (185, True), (1000, True), (-2, True)])
def test_a_start_renews_what_is_past_half_its_life_or_not_yet_valid(folder, monkeypatch, days, renewed):
    before = start(folder)
    later = clock.now() + timedelta(days=days)
    monkeypatch.setattr(clock, "now", lambda: later)
    leaves = {"kubeconfig", "admin.pem", "hub.pem", "controllers.pem", "server.pem"}
    assert changed(before, start(folder)) == (leaves if renewed else set())


def test_a_damaged_certificate_is_made_again(folder):
    (folder.pki / "hub.pem").write_text("damaged")
    assert (
        x509.load_pem_x509_certificate(start(folder)["hub.pem"]).subject.rfc4514_string().startswith("CN=hostward-hub")
    )


def test_a_damaged_authority_is_replaced_only_once_it_is_deleted(folder):
    (folder.pki / "ca.pem").write_text("damaged")
    with pytest.raises(HostwardError, match=r"ca\.pem is damaged"):
        start(folder)
    (folder.pki / "ca.pem").unlink()
    files = start(folder)
    authority = x509.load_pem_x509_certificate(files["ca.crt"])
    x509.load_pem_x509_certificate(files["server.pem"]).verify_directly_issued_by(authority)
