"""`hostward cluster kubeconfig` and `proxy`, by which a person reaches a cluster."""

import asyncio
import contextlib
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.api.clusters import HostwardCluster
from hostward.base.clock import now, parse_duration
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import write_atomic
from hostward.base.supervise import stop_signal
from hostward.cli import output
from hostward.cli.arguments import ClusterName
from hostward.cli.shared.workload import dialler
from hostward.cli.store import Store
from hostward.hub.features.clusters.actions.login import issue_kubeconfig
from hostward.hub.tunnels.proxy import on_loopback
from hostward.hub.workloads.connect import ANY_API_SERVER
from hostward.kube.errors import KubeError
from hostward.link.streams import Socket, splice

PROXY_PORT = 16443
_Port = Annotated[int, Option(min=0, max=65535, help="The port of `cluster proxy` on 127.0.0.1.")]


async def kubeconfig(
    store: Store,
    name: ClusterName,
    ttl: Annotated[str, Option(metavar="DURATION", help="How long it works. Nothing can withdraw it sooner.")] = "8h",
    group: Annotated[str, Option(help="The group that it logs in with.")] = "kubeadm:cluster-admins",
    file: Annotated[Path | None, Option(help="Write it here, for you alone. Default: print it.")] = None,
    direct: Annotated[bool, Option("--direct", help="Name the endpoint, even if the hub takes a tunnel.")] = False,
    port: _Port = PROXY_PORT,
) -> None:
    """Give a short-lived kubeconfig, in your name, for a cluster whose CA the hub keeps."""
    lasts = parse_duration(ttl)
    cluster = await store.require(HostwardCluster, name, "cluster")
    tunnelled = cluster.spec.access == "tunnel" and not direct
    user = "unknown"
    with contextlib.suppress(KubeError):
        user = await store.user()
    text = await issue_kubeconfig(store.client, cluster, user, group, lasts, port if tunnelled else None)
    if file:
        write_atomic(file, text, 0o600)
        output.say(f"Wrote {file}. It works until {now() + lasts:%Y-%m-%d %H:%M} UTC.")
    else:
        sys.stdout.write(text.decode())
    if tunnelled:
        flags = () if port == PROXY_PORT else ("--port", str(port))
        output.note(f"It leads through the hub. Keep this running: {cluster.command('proxy', *flags)}")


async def proxy(store: Store, name: ClusterName, port: _Port = PROXY_PORT) -> None:
    """Bring a cluster's API to a port on this machine, through the hub and a host's link. It runs until stopped."""
    cluster = await store.require(HostwardCluster, name, "cluster")
    if cluster.spec.access != "tunnel":
        raise InputError(
            f"The hub reaches cluster {name} directly, so it has no tunnel. For one, set spec.access: tunnel"
        )
    dial = await dialler(store, cluster)
    (await dial()).close()

    async def relay(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            await splice(Socket(reader, writer), await dial())
        except HostwardError as error:
            output.warn(describe(error))

    async with contextlib.AsyncExitStack() as stack:
        try:
            port = await stack.enter_async_context(on_loopback(relay, port))
        except OSError:
            raise HostwardError(f"Cannot listen on 127.0.0.1:{port}. Is it in use? Choose another --port.") from None
        output.say(f"Cluster {name} is at https://127.0.0.1:{port} until you stop this.")
        output.say(
            f"With a kubeconfig of your own: kubectl -s https://127.0.0.1:{port} --tls-server-name {ANY_API_SERVER}"
        )
        await stop_signal()
