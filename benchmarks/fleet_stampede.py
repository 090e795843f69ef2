"""A restart in which the hosts do not take turns.

Two cores cannot play 10,000 hosts that all shake hands at once. So a tenth of them meet a server that gets a tenth of a
core: it has as many seconds of work, against the same time-outs and the same waits between attempts. The hub's
limits on handshakes are cut to a tenth too. The kernel's queue of connections is not, and a start is at full speed.
"""

import asyncio
import contextlib
import signal
import sys
import tempfile
import threading
import time

from benchmarks.fleet import OF_HOSTS, do_nothing_server
from benchmarks.fleet_hosts import Fleet, loop_for_hosts, restart_seconds, until_available, until_idle, until_online
from benchmarks.measuring import Result, cpu_seconds, store_writes, until_quiet
from hostward.base.supervise import running
from hostward.hub.gateway.links import START_GRACE
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.store import start_store

HOSTS, SHARE = 1000, 0.1
_WITH_LOWER_LIMITS = f"""
from hostward.cli.shared.process import prepare_for_grpc
prepare_for_grpc()
from hostward.hub.gateway import gate
for limit in "AT_ONCE", "AT_ONCE_FROM_ONE_ADDRESS", "ATTEMPTS_A_SECOND", "BURST":
    setattr(gate, limit, round(getattr(gate, limit) * {SHARE}))
import hostward.__main__
"""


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
            seconds = await _slow_restart(fleet, hub, hub.stop)
            await asyncio.sleep(START_GRACE + 15 - seconds)  # until it would call any host offline
            writes = await store_writes(site.client, OF_HOSTS) - writes
            leases_lost = hub.log.count("Lost the lease")
            print("Refusals:", hub.metric("hostward_refusals_total"))
            hub.stop(signal.SIGKILL)
        fleet = Fleet(site.address(), HOSTS)
        with contextlib.closing(await do_nothing_server(site)) as server:
            async with running(fleet.run()):
                await until_online(fleet)
                baseline = await _slow_restart(fleet, server, server.close)
    return [
        Result("a restart with all hosts at once", seconds, baseline, 2 * baseline, "s", "2 x baseline"),
        Result("writes in that restart", writes, 0, 0, "", "0"),
        Result("leases lost in it", leases_lost, 0, 0, "", "0"),
    ]


async def _slow_restart(fleet, server, stop):
    await asyncio.sleep(15)  # or an agent would count the lost link as one more failure
    fleet.unbind()
    with contextlib.ExitStack() as stack:
        return await restart_seconds(
            fleet, lambda: (stop(), server.start(), stack.enter_context(_slowed(server.process)))
        )


@contextlib.contextmanager
def _slowed(process):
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
