"""Measures how soon a revocation takes effect on a lab host, and what one changed user among 500 costs."""

import asyncio
import statistics
import tempfile
import time

from benchmarks.measuring import Result, cpu_seconds, timed
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.selectors import parse_selector
from hostward.api.users import HostUser, HostUserSpec
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from tests.support.hub import Hub
from tests.support.hub_site import site_on
from tests.support.lab import running_lab
from tests.support.ssh import SshAccess
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

USERS, CONCERNED, OTHERS, CHANGES = 500, 10, 190, 10
_FILES = "find /etc /home /var/lib/hostward-access -printf '%p %i %C@\\n'"


def on_a_host():
    with running_lab(hosts=1) as lab:
        return asyncio.run(_on_a_host(lab))


def on_the_hub():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(f"{home}/a") as small, Hub(f"{home}/b") as large:
        baseline, figure = asyncio.run(_on_hubs(small.start(), large.start()))
    return [Result(f"a change, beside {OTHERS} other hosts", figure, baseline, 1.2 * baseline, "ms", "1.2 x baseline")]


def _user(name, line, selector=""):
    spec = HostUserSpec(login=name, keys=(line,), host_selector=parse_selector(selector))
    return HostUser(metadata=ObjectMeta(name=name, namespace=SYSTEM_NAMESPACE), spec=spec)


async def _settled(client, count):
    async def all_confirmed():
        users = await client.list(HostUser)
        return len(users) == count and all(0 < each.status.hosts == each.status.confirmed for each in users)

    await eventually(all_confirmed, 600, interval=0.5, longest=5)


async def _on_a_host(lab):
    host = lab.host("host-1")
    ssh = SshAccess(lab, host)
    key = ssh.new_key()
    async with Client(load_kubeconfig([lab.kubeconfig])) as client:
        for number in range(USERS - 1):
            last = await client.create(_user(f"u{number}", Key().line))
        samples = [await _revocation(client, ssh, key) for _ in range(6)][1:]
        await client.create(_user("dana", key.line))
        await _settled(client, USERS)
        before = set(host.sh(_FILES).splitlines())
        await client.patch(last, {"spec": {"keys": [key.line]}}, checked=False)
        await eventually(lambda: ssh.opens(key, last.name))
        await asyncio.sleep(3)
        touched = {line.split()[0] for line in set(host.sh(_FILES).splitlines()) ^ before}
        files = [path for path in touched if host.sh('test -d "$(cat)" || echo file', stdin=path)]
    figure, baseline = (statistics.median(column) for column in zip(*samples, strict=True))
    return [
        Result("deletion to a refused login", figure, baseline, 1, "s", "1 s"),
        Result("files that one change writes", len(files), 2, 2, "", "the user's own two"),
    ]


async def _revocation(client, ssh, key):
    """Return the seconds until repeated logins are first refused, and the time of one refused login."""
    user = await client.create(_user("dana", key.line))
    await _settled(client, USERS)
    await asyncio.sleep(3)
    began = time.perf_counter()
    await client.delete(user)
    while ssh.opens(key, "dana", while_revoking=True):
        assert time.perf_counter() - began < 60
    seconds = time.perf_counter() - began
    await _settled(client, USERS - 1)
    return seconds, timed(ssh.opens, key, "dana")


async def _on_hubs(small, large):
    """Measure the hub's CPU for a change of a user who has ten hosts. Every host has the other 499 users."""
    async with site_on(small) as alone, site_on(large) as crowded:
        fleets = [await _fleet(alone, 0), await _fleet(crowded, OTHERS)]
        samples = [[await _cost(*fleet) for fleet in fleets] for _ in range(6)][1:]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


async def _fleet(site, others):
    for number in range(USERS - 1):
        await site.client.create(_user(f"u{number}", Key().line))
    user = await site.client.create(_user("dana", Key().line, "role=concerned"))
    concerned = [await site.enrol(labels={"role": "concerned"}) for _ in range(CONCERNED)]
    token = await site.token(uses=others or 1)
    for _ in range(others):
        await site.simulate(token).connect()
    await _settled(site.client, USERS)
    return site, user, concerned


async def _cost(site, user, concerned):
    before = cpu_seconds(site.hub.process.pid)
    for _ in range(CHANGES):
        key = Key()
        await site.client.patch(user, {"spec": {"keys": [key.line]}}, checked=False)
        for simulated in concerned:
            await eventually(lambda: any(key.fingerprint in held.keys for held in simulated.accounts.values()))  # noqa: B023
        await asyncio.sleep(0.5)
    return (cpu_seconds(site.hub.process.pid) - before) / CHANGES * 1000
