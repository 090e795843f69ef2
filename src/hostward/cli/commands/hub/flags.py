"""Defines and checks the flags that `hostward hub` and `hostward hub install` share."""

import re
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.base.errors import InputError
from hostward.base.net import clean_host
from hostward.cli.commands.hub.log import LogFormat
from hostward.hub.runtime.addresses import HEALTH_PORT, LINK_PORT, WEB_PORT, ListenOptions

Advertise = Annotated[str | None, Option(metavar="HOST", help="The address or DNS name at which hosts reach this hub.")]
Bind = Annotated[
    str | None, Option(metavar="IP", help="Listen here with every port, and not on the advertised address.")
]
LinkPort = Annotated[int | None, Option(min=1, max=65535, help=f"For agents. Default: {LINK_PORT}")]
WebPort = Annotated[int | None, Option(min=1, max=65535, help=f"For HTTPS. Default: {WEB_PORT}")]
HealthPort = Annotated[
    int | None, Option(min=1, max=65535, help=f"For /healthz, /readyz and /metrics. Default: {HEALTH_PORT}")
]
BinDir = Annotated[
    Path | None, Option(help="Take etcd, kube-apiserver and kube-controller-manager from here; fetch none.")
]
Offline = Annotated[
    Path | None,
    Option(metavar="FOLDER", help="Take the store's programs and the agent from `hostward fetch`'s folder."),
]
ReleaseMirror = Annotated[
    str | None,
    Option(
        metavar="BASE",
        envvar="HOSTWARD_RELEASE_MIRROR",
        help="Where to find a release that a machine needs, or none. Default: where the newest came from.",
    ),
]
Log = Annotated[LogFormat, Option(help="The form of the log, on standard error.")]


def listen_options(
    advertise: str | None, bind: str | None, ports: tuple[int | None, int | None, int | None], peer: str | None = None
) -> ListenOptions:
    """Check the address flags. `ports` are the link, web and health ports."""
    if advertise and clean_host(advertise) in ("0.0.0.0", "::"):
        raise InputError("--advertise is the address that hosts dial. To listen everywhere, add --bind 0.0.0.0.")
    advertise, bind, peer = (each and clean_host(each) for each in (advertise, bind, peer))
    return ListenOptions(advertise, bind, *ports, peer)


def check_mirror(mirror: str | None) -> None:
    if mirror not in (None, "none") and not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", mirror or ""):
        raise InputError("--release-mirror must be none, or an http:// or https:// address with no password in it.")
