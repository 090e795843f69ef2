"""Runs the cluster agent: its connection to the hub, and a runner for each capability."""

import asyncio
import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from hostward.api.meta import Key
from hostward.base.clock import format_duration
from hostward.base.supervise import Job, running, stop_signal, until_first
from hostward.cluster.agent.runner import Runner
from hostward.cluster.agent.state_secret import StateSecret
from hostward.cluster.agent.uplink import Uplink
from hostward.cluster.capability import Capability
from hostward.kube.access import Access
from hostward.kube.client import Client
from hostward.wire.token import Token

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Options:
    """The options of `hostward cluster-agent`."""

    access: Access
    secret: Key
    token: Token | None
    bind: str
    linger: float
    environ: Mapping[str, str]


async def serve(
    options: Options, capabilities: Sequence[Capability], asked_to_stop: Callable[[], Job] = stop_signal
) -> None:
    """Run until `asked_to_stop` ends."""
    changed = asyncio.Event()
    runners = [Runner(each, options.access, options.bind, changed.set) for each in capabilities]
    async with Client(options.access) as client:
        uplink = Uplink(StateSecret(client, options.secret, options.token), runners, changed, options.environ)
        async with running(*(runner.run() for runner in runners)):
            await until_first(uplink.run(), asked_to_stop())
            # If this pod's own node is going, its neighbours got SIGTERM with it, and are asking just now.
            if options.linger and any(each.state.running and each.description.ports for each in runners):
                log.info("Stopping in %s", format_duration(options.linger))
                await until_first(asyncio.sleep(options.linger), asked_to_stop())
