"""Measures a restart of the hub after which all hosts reconnect at once.

Two cores cannot simulate 10,000 simultaneous handshakes. So a tenth of the hosts meet a server that gets a tenth of a
core: it has as many seconds of work, against the same time-outs and back-offs. The hub's limit of concurrent handshakes
is cut to a tenth too. The limits for one address and the kernel's queue of connections are not cut, and the hub starts
at full speed.
"""

import asyncio
import contextlib
import functools
import signal
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass, field

from benchmarks.fleet import OF_HOSTS, do_nothing_server
from benchmarks.fleet_hosts import Fleet, loop_for_hosts, restart_seconds, until_available, until_idle, until_online
from benchmarks.measuring import Result, cpu_seconds, store_writes, timed, until_quiet
from hostward.base.supervise import running
from hostward.hub.gateway import handshake_limiter
from hostward.hub.gateway.links import START_GRACE
from tests.support.hub import Hub, environment
from tests.support.hub_site import site_on
from tests.support.store import start_store

HOSTS, SHARE = 1000, 0.1
COMMANDS = ("host list", "dashboard")
"""The commands that are timed during a restart. The first asks the store, and the second the hub itself."""
_WITH_LOWER_LIMITS = f"""
from hostward.cli.shared.server_process import prepare_for_grpc
prepare_for_grpc()
import {handshake_limiter.__name__} as limiter
limiter.AT_ONCE = {round(handshake_limiter.AT_ONCE * SHARE)}
import hostward.__main__
"""


@dataclass
class Restart:
    """The figures of one restart."""

    seconds: float = 0
    start_seconds: float = 0
    cpu: float = 0
    slowest: dict = field(default_factory=dict)


def at_size():
    with (
        loop_for_hosts() as runner,
        tempfile.TemporaryDirectory(dir="/var/tmp") as home,
        start_store(f"{home}/store") as store,
        Hub(home, store.kubeconfig) as hub,
    ):
        return runner.run(_at_size(hub.start()))


async def _at_size(hub):
    await until_idle(hub)
    async with site_on(hub) as site:
        fleet = Fleet(site.address(), HOSTS, await site.token(uses=HOSTS))
        async with running(fleet.run()):
            await until_available(fleet, hub, HOSTS)
            await until_quiet(hub.process.pid)
            hub.program = [sys.executable, "-c", _WITH_LOWER_LIMITS]
            writes = await store_writes(site.client, OF_HOSTS)
            at_rest = {words: await _command_seconds(hub, words) for words in COMMANDS}
            operated = await _slow_restart(fleet, hub, hub.stop, COMMANDS)
            leases_lost = hub.log.count("Lost the lease")
            restart = await _slow_restart(fleet, hub, hub.stop)  # with no commands, as for the baseline
            await asyncio.sleep(START_GRACE + 15 - restart.seconds)  # until it would call any host offline
            writes = await store_writes(site.client, OF_HOSTS) - writes
            leases_lost += hub.log.count("Lost the lease")
            print("Refusals:", hub.metric("hostward_refusals_total"))
            hub.stop(signal.SIGKILL)
        fleet = Fleet(site.address(), HOSTS)
        with contextlib.closing(await do_nothing_server(site)) as server:
            async with running(fleet.run()):
                await until_online(fleet)
                bare = await _slow_restart(fleet, server, server.close)
    return [
        Result("a restart with all at once", restart.seconds, bare.seconds, 2 * bare.seconds, "s", "2 x baseline"),
        Result("of which to stop and start", restart.start_seconds, bare.start_seconds, None, "s", ""),
        Result("CPU a host in it", restart.cpu / HOSTS * 1000, bare.cpu / HOSTS * 1000, None, "ms", ""),
        *(
            Result(f"the slowest `{words}` in another", operated.slowest[words], usual, None, "s", "")
            for words, usual in at_rest.items()
        ),
        Result("writes in those restarts", writes, 0, 0, "", "0"),
        Result("leases lost in them", leases_lost, 0, 0, "", "0"),
    ]


async def _slow_restart(fleet, server, stop, commands=()):
    """Restart a throttled server. The commands run over and over, from its start until all hosts are back."""
    await asyncio.sleep(15)  # or an agent would count the lost link as one more failure
    fleet.lift_handshake_limit()
    found, started, loop = Restart(), asyncio.Event(), asyncio.get_running_loop()

    def restart():
        found.start_seconds = timed(lambda: (stop(), server.start()))
        found.cpu = -cpu_seconds(server.process.pid)
        stack.enter_context(_throttled(server.process))
        loop.call_soon_threadsafe(started.set)

    async def operate():
        await started.wait()
        while fleet.online < fleet.size:
            for words in commands:
                found.slowest[words] = max(found.slowest.get(words, 0), await _command_seconds(server, words))
            await asyncio.sleep(1)

    with contextlib.ExitStack() as stack:
        operating = asyncio.create_task(operate())
        found.seconds = await restart_seconds(fleet, restart)
        found.cpu += cpu_seconds(server.process.pid)
        await operating
    return found


async def _command_seconds(hub, words):
    command = [sys.executable, "-m", "hostward", *words.split(), "--kubeconfig", hub.kubeconfig]
    run = functools.partial(subprocess.run, command, env=environment(hub.home), check=True, stdout=subprocess.DEVNULL)
    return await asyncio.to_thread(timed, run)


@contextlib.contextmanager
def _throttled(process):
    """Stop the process whenever it is ahead of its share. It saves up no more than a twentieth of a second."""
    done = threading.Event()

    def keep_to_share():
        credit, used, then = 0, cpu_seconds(process.pid), time.monotonic()
        while not done.wait(0.01):
            before, used, now = used, cpu_seconds(process.pid), time.monotonic()
            credit, then = min(0.05, credit + (now - then) * SHARE - (used - before)), now
            process.send_signal(signal.SIGSTOP if credit < 0 else signal.SIGCONT)

    (thread := threading.Thread(target=keep_to_share)).start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        process.send_signal(signal.SIGCONT)
