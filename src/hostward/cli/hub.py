"""`hostward hub`."""

import contextlib
import logging
import os
import re
import resource
import sys
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.cluster_api import WATCH_FILTER_LABEL
from hostward.api.hub_address import PublishedAddress
from hostward.api.selectors import parse_labels
from hostward.base.errors import InputError
from hostward.base.net import clean_host, host_port
from hostward.cli import hub_southbound, places
from hostward.cli.main import new_app
from hostward.cli.options import checked_name
from hostward.hub.addresses import HEALTH_PORT, LINK_PORT, LOOPBACK, WEB_PORT, Wishes
from hostward.hub.scope import Scope

app = new_app()


class LogFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


@app.command()
def hub(
    data_dir: Annotated[
        Path | None, Option(help="Run an embedded store in this folder. Default: ~/.local/share/hostward")
    ] = None,
    kubeconfig: Annotated[Path | None, Option(help="Use this cluster as the store, and start nothing.")] = None,
    context: Annotated[str | None, Option(help="The kubeconfig's context.")] = None,
    in_cluster: Annotated[bool, Option("--in-cluster", help="Use the cluster that this pod runs in.")] = False,
    advertise: Annotated[
        str | None, Option(metavar="HOST", help="The address or DNS name at which hosts reach this hub.")
    ] = None,
    bind: Annotated[
        str | None, Option(metavar="IP", help="Listen here with every port, and not on the advertised address.")
    ] = None,
    link_port: Annotated[int | None, Option(min=1, max=65535, help=f"For agents. Default: {LINK_PORT}")] = None,
    web_port: Annotated[int | None, Option(min=1, max=65535, help=f"For HTTPS. Default: {WEB_PORT}")] = None,
    health_port: Annotated[
        int | None, Option(min=1, max=65535, help=f"For /healthz, /readyz and /metrics. Default: {HEALTH_PORT}")
    ] = None,
    bin_dir: Annotated[
        Path | None, Option(help="Take etcd, kube-apiserver and kube-controller-manager from here; fetch none.")
    ] = None,
    replica: Annotated[
        str | None, Option(help="This replica's lasting, unique name. Default: its host name and link port.")
    ] = None,
    peer_address: Annotated[
        str | None, Option(metavar="HOST", help="Where other replicas reach this one. Default: its own address.")
    ] = None,
    release_mirror: Annotated[
        str | None,
        Option(
            metavar="BASE",
            envvar="HOSTWARD_RELEASE_MIRROR",
            help="Where to find a release that a machine needs, or none. Default: where the newest came from.",
        ),
    ] = None,
    namespace: Annotated[
        str, Option("--namespace", "-n", help="Serve only this namespace's clusters and machines.", show_default=False)
    ] = "",
    watch_filter: Annotated[
        str,
        Option(
            metavar="VALUE",
            help="Serve only clusters and machines whose label cluster.x-k8s.io/watch-filter has this value.",
            show_default=False,
        ),
    ] = "",
    southbound_port: hub_southbound.Port = None,
    southbound_cert: hub_southbound.CertificateFile = None,
    southbound_key: hub_southbound.KeyFile = None,
    southbound_oidc_issuer: hub_southbound.IssuerUrl = None,
    southbound_oidc_audience: hub_southbound.Audience = None,
    southbound_oidc_ca: hub_southbound.IssuerCa = None,
    southbound_grace: hub_southbound.Grace = None,
    log_format: Annotated[LogFormat, Option(help="The form of the log, on standard error.")] = LogFormat.TEXT,
) -> None:
    """Run a hub. It listens on loopback until it is given --advertise, which an embedded hub remembers."""
    if sum((data_dir is not None or bin_dir is not None, kubeconfig is not None, in_cluster)) > 1:
        raise InputError("A hub has one store. Give only one of --data-dir, --kubeconfig and --in-cluster.")
    if context and not kubeconfig:
        raise InputError("--context needs --kubeconfig.")
    if advertise and clean_host(advertise) in ("0.0.0.0", "::"):
        raise InputError("--advertise is the address that hosts dial. To listen everywhere, add --bind 0.0.0.0.")
    if watch_filter:
        parse_labels([f"{WATCH_FILTER_LABEL}={watch_filter}"])
    scope = Scope(namespace and checked_name(namespace, "namespace"), watch_filter.strip())
    advertise, bind, peer_address = (each and clean_host(each) for each in (advertise, bind, peer_address))
    wishes = Wishes(advertise, bind, link_port, web_port, health_port, peer_address)
    if release_mirror not in (None, "none") and not re.fullmatch(
        r"https?://[^\s/@?#]+(/[^\s?#]*)?", release_mirror or ""
    ):
        raise InputError("--release-mirror must be none, or an http:// or https:// address with no password in it.")

    os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # before grpc is imported, or its fork handlers can crash children
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    import uvloop

    from hostward.base.supervise import stop_signal, until_first
    from hostward.cluster.capabilities import DESCRIPTIONS
    from hostward.hub.main import Embedded, HubOptions, run_hub
    from hostward.kube import config

    store: Embedded | config.Access = Embedded((data_dir or places.default_data_dir()).absolute(), bin_dir)
    if kubeconfig or in_cluster:
        store = (
            config.load_kubeconfig([kubeconfig], context, os.environ) if kubeconfig else config.in_cluster(os.environ)
        )
    issuer = hub_southbound.issuer(southbound_oidc_issuer, southbound_oidc_audience, southbound_oidc_ca)
    southbound = hub_southbound.listener(southbound_port, southbound_cert, southbound_key, issuer, southbound_grace)
    options = HubOptions(
        store,
        wishes,
        places.cache_dir(),
        replica and clean_host(replica),
        scope,
        southbound,
        DESCRIPTIONS,
        release_mirror,
    )
    _set_up_logging(log_format)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # each agent takes one

    with contextlib.ExitStack() as stack:

        def on_ready(address: PublishedAddress) -> None:
            print(f"The hub is ready. Hosts reach it at {host_port(address.host, address.link_port)}.")
            if southbound:
                print(f"Intel's cluster agents reach it at {host_port(address.host, southbound.port)}.")
            if address.host == LOOPBACK:
                print("No other machine can reach that. To enrol real hosts, restart it with: --advertise ADDRESS")
            if isinstance(store, Embedded):
                stack.enter_context(_findable(store.data_dir))
                print(f"For kubectl: export KUBECONFIG={store.data_dir / 'kubeconfig'}")
            print("Next, in another terminal: hostward token create", flush=True)

        uvloop.run(until_first(stop_signal(), run_hub(options, on_ready)))


@contextlib.contextmanager
def _findable(data_dir: Path) -> Iterator[None]:
    """Let this user's commands find the hub. A home that cannot be written to is no reason to stop."""
    link = places.last_hub_link()
    with contextlib.suppress(OSError):
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(data_dir)
    try:
        yield
    finally:
        with contextlib.suppress(OSError):
            if link.readlink() == data_dir:
                link.unlink()


def _set_up_logging(form: LogFormat) -> None:
    import structlog

    fields: list[structlog.typing.Processor] = [
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso" if form is LogFormat.JSON else "%F %T"),
    ]
    # Plain tracebacks: the rich ones print local variables, which may be secrets.
    text = structlog.dev.ConsoleRenderer(colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback)
    render: list[structlog.typing.Processor] = (
        [structlog.processors.format_exc_info, structlog.processors.JSONRenderer()]
        if form is LogFormat.JSON
        else [text]
    )
    handler = logging.StreamHandler()
    processors = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, *render]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=fields, processors=processors))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    logging.getLogger("hostward").setLevel(logging.DEBUG if os.environ.get("HOSTWARD_DEBUG") else logging.INFO)
