"""Runs the node-state server: a watcher of Nodes, and the ports that answer for it."""

import asyncio
import contextlib
import logging
from collections.abc import Mapping
from dataclasses import dataclass

from hostward.base.clock import format_duration
from hostward.base.net import host_port
from hostward.base.supervise import running, stop_signal, until_first
from hostward.cluster.node_state.server import Server
from hostward.cluster.node_state.signals import Signal
from hostward.cluster.node_state.state import PORT
from hostward.cluster.node_state.watcher import NodeWatcher
from hostward.http_server import PortError
from hostward.kube.access import Access

log = logging.getLogger(__name__)

CRIK_PORTS = {"--metrics-port": 8080, "--health-probes-port": 8081}


@dataclass(frozen=True)
class Options:
    """The options of `hostward node-state`."""

    access: Access
    host: str
    """The address to listen on. Empty means every address."""
    port: int
    health_ports: Mapping[str, int | None]
    """The extra ports by their flags, each None if its flag was not given."""
    signals: tuple[Signal, ...]
    events: bool
    max_waiting: int
    linger: float


def extra_ports(port: int, given: Mapping[str, int | None]) -> dict[int, str]:
    """Give each extra port with its flag. crik's defaults apply only with crik's main port, so that servers do not
    collide.
    """
    defaults = CRIK_PORTS if port == PORT else {}
    chosen = {flag: defaults.get(flag) if each is None else each for flag, each in given.items()}
    return {each: flag for flag, each in chosen.items() if each and each != port}


async def serve(options: Options) -> None:
    """Serve until the process is asked to stop."""
    server = Server(max_waiting=options.max_waiting)
    watcher = NodeWatcher(options.access, server, signals=options.signals, events=options.events)
    server.follow(watcher)
    async with contextlib.AsyncExitStack() as stack:
        try:
            await stack.enter_async_context(server.listening(options.host, options.port))
        except PortError as error:
            raise PortError(f"{error} Choose another --port or --bind.") from None
        for port, flag in extra_ports(options.port, options.health_ports).items():
            try:
                await stack.enter_async_context(server.listening_for_health(options.host, port))
            except PortError as error:
                if options.health_ports[flag]:
                    raise PortError(f"{error} Choose another {flag}, or 0 for none.") from None
                log.warning("%s Port %s has the health checks and metrics too.", error, options.port)
        log.info("Listening on %s", host_port(options.host or "*", options.port))
        async with running(watcher.run(), _log_when_ready(watcher)):
            await stop_signal()
            # If this pod's own node is going, its neighbours got SIGTERM with it, and are asking just now.
            if options.linger:
                log.info("Stopping in %s", format_duration(options.linger))
                await until_first(asyncio.sleep(options.linger), stop_signal())


async def _log_when_ready(watcher: NodeWatcher) -> None:
    await watcher.wait_ready()
    log.info("Ready")
