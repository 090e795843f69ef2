"""The join token: where a hub is, how to recognise it, and the secret that lets a host enrol."""

import base64
import hashlib
import re
import ssl
from dataclasses import dataclass, field
from typing import Annotated

import msgspec

from hostward.base.errors import InputError
from hostward.base.json_text import decode_json
from hostward.base.net import clean_host, host_port

SERVER_NAME = "hub.hostward.internal"
"""The name in every hub's certificate. Clients check this one, so that the hub's address is free to change."""

_Port = Annotated[int, msgspec.Meta(ge=1, le=65535)]
_FORMAT = "hw1"
_DAMAGED = "The join token is damaged or cut short. Copy it again, or make a new one with: hostward token create"


class HubAddress(msgspec.Struct, frozen=True):
    """Where a hub listens, and the CA by which agents recognise it."""

    host: str
    link_port: int
    web_port: int
    ca: str
    """The hub's CA certificate as PEM: the only root that its agents trust."""

    @property
    def link(self) -> str:
        return host_port(self.host, self.link_port)

    @property
    def web(self) -> str:
        return host_port(self.host, self.web_port)

    @property
    def ca_fingerprint(self) -> bytes:
        return hashlib.sha256(ssl.PEM_cert_to_DER_cert(self.ca)).digest()


@dataclass(frozen=True)
class Token:
    """A join token, parsed."""

    hub: HubAddress
    name: str
    """The name of its JoinToken resource."""
    secret: str = field(repr=False)

    def encode(self) -> str:
        """Return the token as `hw1.BODY.CA`.

        The last part is the certificate in plain base64, so that a shell can cut it out.
        """
        body = msgspec.json.encode([self.hub.host, self.hub.link_port, self.hub.web_port, self.name, self.secret])
        ca = ssl.PEM_cert_to_DER_cert(self.hub.ca)
        return ".".join([_FORMAT, base64.b64encode(body).decode(), base64.b64encode(ca).decode()])


def parse_token(text: str) -> Token:
    """Read a token, also one that a mail program wrapped or that was pasted with its quotes."""
    version, *parts = "".join(text.split()).strip("'\"").split(".")
    if version != _FORMAT:
        if re.fullmatch(r"hw[0-9]{1,4}", version):
            raise InputError(f"This join token has format {version}, and this agent reads {_FORMAT}. Upgrade it.")
        raise InputError(f"This is not a join token: one starts with '{_FORMAT}.'. Make one: hostward token create")
    try:
        body, der = (base64.b64decode(part, validate=True) for part in parts)
        host, link_port, web_port, name, secret = decode_json(body, type=tuple[str, _Port, _Port, str, str])
        ca = ssl.DER_cert_to_PEM_cert(der)
        ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=ca)
        return Token(HubAddress(clean_host(host), link_port, web_port, ca), name, secret)
    except (ValueError, msgspec.MsgspecError, ssl.SSLError, InputError):
        raise InputError(_DAMAGED) from None


def secret_hash(secret: str) -> str:
    """Return the hash that the store keeps in place of a secret.

    Secrets are long and random, so a fast hash is enough.
    """
    return hashlib.sha256(secret.encode()).hexdigest()
