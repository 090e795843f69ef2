"""Network addresses as text."""

import ipaddress
import re
from urllib.parse import urlsplit

from hostward.base.errors import InputError
from hostward.base.text import quoted

_DNS_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?(\.[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?)*")


def host_port(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def clean_host(text: str) -> str:
    """Give an IP address or DNS name in its plain form."""
    host = text.strip().lower().removeprefix("[").removesuffix("]").removesuffix(".")
    try:
        if "%" not in host:
            return str(ipaddress.ip_address(host))
    except ValueError:
        if len(host) <= 253 and _DNS_NAME.fullmatch(host):
            return host
    raise InputError(f"{quoted(text)} is not an IP address or a host name. Give it with no scheme and no port.")


def public_url(url: str) -> str:
    """A URL without the parts that may hold a secret."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
