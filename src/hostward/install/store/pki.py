"""Issues and renews the store's certificates and kubeconfigs.

Each certificate shares one file with its key, so that a renewal replaces both at once.
"""

import asyncio
import base64
import logging
import ssl
from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path

import yaml
from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import serialization

from hostward.base import certs, clock
from hostward.base.errors import HostwardError, describe
from hostward.base.files import write_atomic
from hostward.install.store.folder import LOOPBACK, DataFolder

log = logging.getLogger(__name__)

ADMIN_USER = "hostward-admin"
HUB_USER = "hostward-hub"
CONTROLLERS_USER = "system:kube-controller-manager"

_BACKDATED = timedelta(hours=1)
_LONGEST_SLEEP = 60.0
"""Sleeps are short because certificates age by the wall clock, which may jump or run on during a suspend."""


class Pki:
    """The CA, certificates and kubeconfigs in one data folder."""

    def __init__(self, folder: DataFolder, url: str, lifetime: timedelta) -> None:
        self._folder = folder
        self._url = url
        self._lifetime = lifetime
        self._hub = folder.pki / "hub.pem"
        self.ca = folder.pki / "ca.crt"
        self.server = folder.pki / "server.pem"
        self.service_account_key = folder.pki / "service-accounts.key"

    def refresh(self) -> None:
        """Make what is missing, and renew what is past half its life."""
        authority = self._authority()
        _write_if_changed(self.ca, authority.certificate)
        if not self.service_account_key.exists():
            write_atomic(self.service_account_key, certs.key_pem(certs.new_key()))
        self._valid_key_pair(self.server, authority, "kube-apiserver", hosts=[LOOPBACK, "localhost"])

        admin = self._valid_key_pair(self._folder.pki / "admin.pem", authority, ADMIN_USER)
        embedded = {"client-certificate-data": _base64(admin.certificate), "client-key-data": _base64(admin.key)}
        _write_if_changed(self._folder.kubeconfig, self._kubeconfig(authority, ADMIN_USER, embedded))

        for user, pair, kubeconfig in [
            (HUB_USER, self._hub, self._folder.hub_kubeconfig),
            (CONTROLLERS_USER, self._folder.pki / "controllers.pem", self._folder.controllers_kubeconfig),
        ]:
            self._valid_key_pair(pair, authority, user)
            by_file = {"client-certificate": str(pair), "client-key": str(pair)}
            _write_if_changed(kubeconfig, self._kubeconfig(authority, user, by_file))

    async def keep_fresh(self) -> None:
        """Renew for as long as the store runs. The API server and its clients notice the new files."""
        while True:
            await asyncio.sleep(min(_LONGEST_SLEEP, self._lifetime.total_seconds() / 10))
            try:
                self.refresh()
            except (OSError, HostwardError) as error:
                log.warning("Cannot renew the store's certificates, and will try again: %s", describe(error))

    def client_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        context.load_cert_chain(self._hub)
        return context

    def _authority(self) -> certs.KeyPair:
        path = self._folder.pki / "ca.pem"
        if not path.exists():
            _save(path, certs.new_authority("hostward-store"))
        try:
            return _load(path)
        except ValueError:
            raise HostwardError(
                f"{path} is damaged. Restore it, or delete it for a new one, which ends all copies of the kubeconfig."
            ) from None

    def _valid_key_pair(
        self, path: Path, authority: certs.KeyPair, name: str, hosts: Sequence[str] = ()
    ) -> certs.KeyPair:
        now = clock.now()
        try:
            pair = _load(path)
            certificate = x509.load_pem_x509_certificate(pair.certificate)
            certificate.verify_directly_issued_by(x509.load_pem_x509_certificate(authority.certificate))
            if certificate.not_valid_before_utc <= now < certificate.not_valid_after_utc - self._lifetime / 2:
                return pair
            log.info("Renewing the store's certificate for %s", name)
        except (FileNotFoundError, ValueError, InvalidSignature):
            pass
        groups = [] if hosts else ["system:masters"]
        pair = certs.issue(authority, name, (now - _BACKDATED, now + self._lifetime), groups=groups, hosts=hosts)
        _save(path, pair)
        return pair

    def _kubeconfig(self, authority: certs.KeyPair, user: str, credentials: dict[str, str]) -> bytes:
        cluster = {"server": self._url, "certificate-authority-data": _base64(authority.certificate)}
        document = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "hostward",
            "contexts": [{"name": "hostward", "context": {"cluster": "hostward", "user": user}}],
            "clusters": [{"name": "hostward", "cluster": cluster}],
            "users": [{"name": user, "user": credentials}],
        }
        return yaml.safe_dump(document, sort_keys=False).encode()


def _load(path: Path) -> certs.KeyPair:
    data = path.read_bytes()
    serialization.load_pem_private_key(data, None)
    certificate = x509.load_pem_x509_certificate(data).public_bytes(serialization.Encoding.PEM)
    return certs.KeyPair(certificate, data.removeprefix(certificate))


def _save(path: Path, pair: certs.KeyPair) -> None:
    write_atomic(path, pair.certificate + pair.key)


def _write_if_changed(path: Path, data: bytes) -> None:
    if not path.exists() or path.read_bytes() != data:
        write_atomic(path, data)


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
