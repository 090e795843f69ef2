"""Defines and checks the southbound flags of `hostward hub`. Slow imports happen only when needed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from hostward.base.clock import parse_duration
from hostward.base.errors import InputError

if TYPE_CHECKING:
    from hostward.hub.features.southbound.oidc import Issuer
    from hostward.hub.features.southbound.server import SouthboundOptions


def _option(words: str, **more: Any) -> Any:
    return Option(help=words, rich_help_panel="For Intel's cluster agent", **more)


Port = Annotated[int | None, _option("Serve it on this port. Default: off", min=1, max=65535)]
CertificateFile = Annotated[Path | None, _option("That port's certificate chain, as PEM. The hosts must trust it.")]
KeyFile = Annotated[Path | None, _option("The certificate's private key, as PEM.")]
IssuerUrl = Annotated[str | None, _option("Also take this OIDC issuer's tokens.", metavar="URL")]
Audience = Annotated[str | None, _option("Take only OIDC tokens that are for this audience.", metavar="NAME")]
IssuerCa = Annotated[Path | None, _option("The CA of the issuer's HTTPS. Default: the system's")]
Grace = Annotated[str | None, _option("The silence after which a host is offline. Default: 35s", metavar="DURATION")]


def issuer(url: str | None, audience: str | None, ca: Path | None) -> "Issuer | None":
    """Build the OIDC issuer that the flags name, or return None if they name none."""
    from hostward.hub.features.southbound.certificate import read_pem
    from hostward.hub.features.southbound.oidc import Issuer
    from hostward.kube.tls import tls_context

    if url is None:
        if audience or ca:
            raise InputError("--southbound-oidc-audience and --southbound-oidc-ca need --southbound-oidc-issuer.")
        return None
    authority = read_pem(ca) if ca else b""
    if ca and not authority:
        raise InputError(f"{ca} is empty.")
    return Issuer(url.strip(), tls_context(authority), audience)


def listener(
    port: int | None, certificate: Path | None, key: Path | None, issuer: "Issuer | None", grace: str | None
) -> "SouthboundOptions | None":
    """Build the southbound service's options, or return None if no flag turns the service on."""
    from hostward.hub.features.southbound.certificate import Certificate
    from hostward.hub.features.southbound.server import SouthboundOptions
    from hostward.hub.gateway.heartbeats import GRACE

    if not (port or certificate or key or issuer or grace):
        return None
    if not (port and certificate and key):
        raise InputError("The southbound service needs --southbound-port, --southbound-cert and --southbound-key.")
    seconds = parse_duration(grace).total_seconds() if grace else GRACE
    if seconds < 1:
        raise InputError("--southbound-grace must be at least 1s.")
    return SouthboundOptions(port, Certificate(certificate, key), issuer, seconds)
