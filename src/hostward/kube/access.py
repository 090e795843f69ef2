"""Describes where an API server is, how to trust it, and as whom to call it."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class ExecPlugin:
    """A program that prints a credential."""

    api_version: str
    command: str
    args: tuple[str, ...] = field(default=(), repr=False)
    environ: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    interactive_mode: str = "IfAvailable"
    install_hint: str = ""
    cluster_info: bytes = field(default=b"", repr=False)
    """JSON for `spec.cluster` of KUBERNETES_EXEC_INFO, if the plugin asks for it."""


@dataclass(frozen=True)
class Credentials:
    """What a client proves itself with. A Path stands for what that file holds at the time of each request."""

    certificate: bytes | Path = field(default=b"", repr=False)
    key: bytes | Path = field(default=b"", repr=False)
    token: bytes | Path = field(default=b"", repr=False)
    basic: str = field(default="", repr=False)
    """`user:password`."""
    plugin: ExecPlugin | None = None


@dataclass(frozen=True)
class Access:
    """All that a client needs to reach one API server. Two values are equal when their settings are."""

    server: str
    namespace: str = "default"
    authority: bytes = field(default=b"", repr=False)
    """PEM. With none, the system's authorities are trusted."""
    insecure: bool = False
    tls_server_name: str = ""
    proxy_url: str = field(default="", repr=False)
    credentials: Credentials = Credentials()
    impersonation: tuple[tuple[str, str], ...] = ()
    """Request headers."""
    tunnelled: bool = False
    """The proxy is Hostward's own, so its reasons may be shown."""
    untrusted: bool = False
    """A team chose the server: link-local addresses are refused and answers are bounded."""
