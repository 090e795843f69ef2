"""The HTTPS port: which routes it has, and whose client certificates it takes."""

import asyncio
import contextlib
import platform
import ssl
from collections.abc import AsyncIterator
from dataclasses import dataclass

from hostward.base.certs import KeyPair
from hostward.base.supervise import running
from hostward.hub.caches import Context
from hostward.hub.features.networks.broker import Broker
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.peers import Peers
from hostward.hub.tunnels.dialling import Tunnels
from hostward.hub.web.adoptions import adoption_routes
from hostward.hub.web.broker import broker_routes
from hostward.hub.web.callers import Callers
from hostward.hub.web.capabilities import Capabilities, capability_routes
from hostward.hub.web.contact import contact_route
from hostward.hub.web.dashboard.errors import error_pages
from hostward.hub.web.dashboard.routes import dashboard_routes
from hostward.hub.web.downloads import Downloads
from hostward.hub.web.serving import serving
from hostward.hub.web.teams import team_routes
from hostward.hub.web.tunnels import tunnel_routes
from hostward.kube.tls import load_key_pair


@dataclass(frozen=True)
class Services:
    broker: Broker
    capabilities: Capabilities
    tunnels: Tunnels
    downloads: Downloads
    isolation: Isolation
    peers: Peers


@contextlib.asynccontextmanager
async def web_port(
    context: Context, services: Services, bind: str, port: int, authority: KeyPair, certificate: KeyPair
) -> AsyncIterator[None]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    load_key_pair(tls, certificate.certificate, certificate.key)
    callers, downloads = Callers(context.client), services.downloads
    await callers.trust_client_certificates(tls)

    async def follow_client_authority() -> None:
        while True:
            await asyncio.sleep(300 if tls.verify_mode == ssl.CERT_OPTIONAL else 5)
            await callers.trust_client_certificates(tls)

    routes = [*downloads.routes(), *team_routes(context.caches, callers), *broker_routes(services.broker, callers)]
    routes += capability_routes(services.capabilities, callers)
    routes += tunnel_routes(services.tunnels, callers, services.peers)
    routes.append(contact_route(services.isolation, services.peers))
    routes += adoption_routes(context.caches, callers)
    routes += dashboard_routes(context, callers, services.capabilities.topologies, authority)
    likeliest = "arm64" if platform.machine() == "aarch64" else "amd64"
    async with serving(routes, bind, port, "--web-port", tls, [error_pages()]):  # noqa: SIM117
        async with running(follow_client_authority(), downloads.warm_up(likeliest)):
            yield
