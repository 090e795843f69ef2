"""Runs a hub in the foreground, which is what `hostward hub` does with no subcommand."""

import contextlib
import gc
import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Option

from hostward.api.cluster_api import WATCH_FILTER_LABEL
from hostward.api.hub_address import PublishedAddress
from hostward.api.selectors import parse_labels
from hostward.base.errors import InputError
from hostward.base.net import clean_host, host_port
from hostward.base.systemd import notify
from hostward.cli import paths
from hostward.cli.commands.hub import flags, southbound
from hostward.cli.commands.hub.log import LogFormat, announce, logging_as
from hostward.cli.options import checked_name
from hostward.cli.shared.server_process import allow_many_connections, prepare_for_grpc
from hostward.hub.runtime.addresses import LOOPBACK
from hostward.hub.runtime.scope import Scope

if TYPE_CHECKING:
    from hostward.hub.main import HubOptions


def hub(
    invocation: typer.Context,
    data_dir: Annotated[
        Path | None, Option(help="Run an embedded store in this folder. Default: ~/.local/share/hostward")
    ] = None,
    kubeconfig: Annotated[Path | None, Option(help="Use this cluster as the store, and start nothing.")] = None,
    context: Annotated[str | None, Option(help="The kubeconfig's context.")] = None,
    in_cluster: Annotated[bool, Option("--in-cluster", help="Use the cluster that this pod runs in.")] = False,
    ca_secret: Annotated[
        str | None, Option(metavar="NAME", help="At the first start, copy the CA from this Secret in hostward-system.")
    ] = None,
    advertise: flags.Advertise = None,
    bind: flags.Bind = None,
    link_port: flags.LinkPort = None,
    web_port: flags.WebPort = None,
    health_port: flags.HealthPort = None,
    bin_dir: flags.BinDir = None,
    offline: flags.Offline = None,
    replica: Annotated[
        str | None, Option(help="This replica's lasting, unique name. Default: its host name and link port.")
    ] = None,
    peer_address: Annotated[
        str | None, Option(metavar="HOST", help="Where other replicas reach this one. Default: its own address.")
    ] = None,
    release_mirror: flags.ReleaseMirror = None,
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
    southbound_port: southbound.Port = None,
    southbound_cert: southbound.CertificateFile = None,
    southbound_key: southbound.KeyFile = None,
    southbound_oidc_issuer: southbound.IssuerUrl = None,
    southbound_oidc_audience: southbound.Audience = None,
    southbound_oidc_ca: southbound.IssuerCa = None,
    southbound_grace: southbound.Grace = None,
    log_format: flags.Log = LogFormat.TEXT,
) -> None:
    """Run a hub. It listens on loopback until it is given --advertise, which an embedded hub remembers."""
    if command := invocation.invoked_subcommand:
        if any(
            getattr(invocation.get_parameter_source(name), "name", "") == "COMMANDLINE" for name in invocation.params
        ):
            raise InputError(f"Put the flags last: hostward hub {command} FLAGS")
        return
    if sum((data_dir is not None or bin_dir is not None, kubeconfig is not None, in_cluster)) > 1:
        raise InputError("A hub has one store. Give only one of --data-dir, --kubeconfig and --in-cluster.")
    if context and not kubeconfig:
        raise InputError("--context needs --kubeconfig.")
    if ca_secret is not None and not (kubeconfig or in_cluster):
        raise InputError("--ca-secret needs --kubeconfig or --in-cluster. An embedded hub makes its own CA.")
    if ca_secret is not None:
        for part in ca_secret.split("."):
            checked_name(part, "Secret")
    if watch_filter:
        parse_labels([f"{WATCH_FILTER_LABEL}={watch_filter}"])
    if namespace:
        namespace = checked_name(namespace, "namespace")
    scope = Scope(namespace, watch_filter.strip())
    listen = flags.listen_options(advertise, bind, (link_port, web_port, health_port), peer_address)
    flags.check_mirror(release_mirror)
    if replica:
        replica = clean_host(replica)

    prepare_for_grpc()
    with logging_as(log_format):
        from hostward.cluster.capabilities import DESCRIPTIONS
        from hostward.hub.main import Embedded, HubOptions
        from hostward.install.offline.folder import OfflineFolder
        from hostward.kube import config

        fetched = OfflineFolder(offline).checked() if offline else None
        store: Embedded | config.Access
        if kubeconfig:
            store = config.load_kubeconfig([kubeconfig], context, os.environ)
        elif in_cluster:
            store = config.in_cluster(os.environ)
        else:
            programs = bin_dir or (fetched.store_programs() if fetched else None)
            store = Embedded((data_dir or paths.default_data_dir()).absolute(), programs)
        issuer = southbound.issuer(southbound_oidc_issuer, southbound_oidc_audience, southbound_oidc_ca)
        listener = southbound.listener(southbound_port, southbound_cert, southbound_key, issuer, southbound_grace)
        cache = fetched.cache if fetched else paths.cache_dir()
        options = HubOptions(store, listen, cache, replica, scope, listener, DESCRIPTIONS, release_mirror)
        _serve(options, ca_secret, log_format)


def _serve(options: "HubOptions", ca_secret: str | None, form: LogFormat) -> None:
    import uvloop

    from hostward.base.supervise import stop_signal, until_first
    from hostward.hub.main import Embedded, run_hub
    from hostward.hub.runtime.external_ca import import_authority

    allow_many_connections()
    gc.set_threshold(10_000)  # at the usual 700, waking every connection sets off walks of the whole heap
    store, systemd = options.store, os.environ.pop("NOTIFY_SOCKET", "")

    def on_ready(address: PublishedAddress) -> None:
        lines = [f"The hub is ready. Hosts reach it at {host_port(address.host, address.link_port)}."]
        if options.southbound:
            lines.append(f"Intel's cluster agents reach it at {host_port(address.host, options.southbound.port)}.")
        if address.host == LOOPBACK:
            lines.append("No other machine can reach that. To enrol real hosts, restart it with: --advertise ADDRESS")
        if isinstance(store, Embedded):
            stack.enter_context(_linked_as_last_hub(store.data_dir))
            lines.append(f"For kubectl: export KUBECONFIG={store.data_dir / 'kubeconfig'}")
        for line in (*lines, "Next, in another terminal: hostward token create"):
            announce(form, line)
        notify(systemd, f"READY=1\nSTATUS={lines[0]}")

    async def run() -> None:
        if ca_secret and not isinstance(store, Embedded):
            await import_authority(store, ca_secret)
        await run_hub(options, on_ready)

    with contextlib.ExitStack() as stack:
        uvloop.run(until_first(stop_signal(), run()))


@contextlib.contextmanager
def _linked_as_last_hub(data_dir: Path) -> Iterator[None]:
    """Leave a link by which this user's commands find the hub. A read-only home folder is ignored."""
    link = paths.last_hub_link()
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
