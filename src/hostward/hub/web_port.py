"""The HTTPS port: its own routes beside the features', and whose client certificates it takes."""

import asyncio
import contextlib
import platform
import ssl
from collections.abc import AsyncIterator

from hostward.base.certs import KeyPair
from hostward.base.supervise import running
from hostward.hub.dashboard.errors import error_pages
from hostward.hub.dashboard.routes import dashboard_routes
from hostward.hub.manager import Manager
from hostward.hub.web.server import serving
from hostward.hub.web.teams import team_routes
from hostward.kube.tls import load_key_pair


@contextlib.asynccontextmanager
async def web_port(manager: Manager, port: int, authority: KeyPair, certificate: KeyPair) -> AsyncIterator[None]:
    """Serve the HTTPS port for as long as the context is open."""
    parts = manager.parts
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(tls, certificate.certificate, certificate.key)
    callers, downloads = parts.callers, parts.downloads
    await callers.trust_client_certificates(tls)

    async def follow_client_authority() -> None:
        while True:
            await asyncio.sleep(300 if tls.verify_mode == ssl.CERT_OPTIONAL else 5)
            await callers.trust_client_certificates(tls)

    routes = [*downloads.routes(), *team_routes(manager.caches, callers), *manager.routes]
    routes += dashboard_routes(manager, authority)
    likeliest = "arm64" if platform.machine() == "aarch64" else "amd64"
    async with serving(routes, parts.bind_address, port, "--web-port", tls, [error_pages()]):  # noqa: SIM117
        async with running(follow_client_authority(), downloads.warm_up(likeliest)):
            yield
