"""Chooses the HTTP proxy for a server, and builds the credentials for that proxy.

gRPC, urllib and curl each read the proxy variables differently. The agent follows curl everywhere, so that it takes
the same route as the line that installed it. No message here quotes a proxy's URL, which may hold a password.
"""

import base64
import ipaddress
from collections.abc import Mapping
from urllib.parse import unquote_to_bytes, urlsplit

from hostward.base.errors import InputError

_CURLS_DEFAULT_PORT = 1080


def proxy_for(host: str, environ: Mapping[str, str], scheme: str = "https") -> str | None:
    """Return the URL of the proxy for a server that speaks `scheme`, or None to dial the server directly."""
    names = (f"{scheme}_proxy", f"{scheme.upper()}_PROXY", "all_proxy", "ALL_PROXY")
    variable = next((name for name in names if environ.get(name, "").strip()), None)
    exceptions = (environ.get("no_proxy") or environ.get("NO_PROXY", "")).replace(",", " ").split()
    if not variable or any(_covers(pattern.lower(), host) for pattern in exceptions):
        return None
    proxy = environ[variable].strip()
    invalid = InputError(
        f"The proxy in {variable} is not a valid URL. Write it as http://USER:PASSWORD@HOST:PORT, "
        "with each of / ? # % and space in the password percent-encoded, such as %2F for /."
    )
    try:
        url = urlsplit(proxy if "://" in proxy else f"http://{proxy}")
        port = "" if url.port else f":{_CURLS_DEFAULT_PORT}"
    except ValueError:
        raise invalid from None
    # After a bare / in a password, the user's name would be taken for the proxy's, and be shown in errors.
    if not url.hostname or "@" in url.path + url.query + url.fragment or " " in proxy:
        raise invalid
    if url.scheme != "http":
        raise InputError(f"The agent can use only an http:// proxy, not {url.scheme}://. Add {host} to no_proxy.")
    return f"http://{url.netloc.removesuffix(':')}{port}"


def address_of(proxy: str) -> str:
    """Return the host and port of a URL from `proxy_for`."""
    return urlsplit(proxy).netloc.rpartition("@")[2]


def authorization_for(proxy: str) -> str | None:
    """Return the value of the header Proxy-Authorization, if a URL from `proxy_for` has a user's name in it."""
    url = urlsplit(proxy)
    if url.username is None:
        return None
    credentials = unquote_to_bytes(url.username) + b":" + unquote_to_bytes(url.password or "")
    return f"Basic {base64.b64encode(credentials).decode()}"


def channel_options(proxy: str | None) -> list[tuple[str, str | int]]:
    """Return the options that lead a gRPC channel through this proxy, or through none.

    The password goes in a header. Given in the URL, one with an @ makes gRPC drop the proxy and dial directly.
    """
    if not proxy:
        return [("grpc.enable_http_proxy", 0)]
    options: list[tuple[str, str | int]] = [("grpc.http_proxy", f"http://{address_of(proxy)}")]
    if authorization := authorization_for(proxy):
        options.append(("grpc.http_connect_headers", f"Proxy-Authorization:{authorization}"))
    return options


def _covers(pattern: str, host: str) -> bool:
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern.strip("[]"), strict=False)
    except ValueError:
        return pattern == "*" or f".{host}".endswith("." + pattern.strip("."))
