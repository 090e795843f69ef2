"""Takes a screenshot of every page of the dashboard, on a real hub with simulated hosts.

python -m tests.support.screenshots FOLDER
"""

import asyncio
import os
import sys
import tempfile
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # before gRPC is imported, or its fork handlers can crash chromedriver

from hostward.api.core import Namespace
from hostward.api.machines import HostwardMachine
from hostward.api.meta import ObjectMeta
from hostward.api.pools import HostPool
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.supervise import for_each_concurrently
from hostward.wire import link_pb2 as pb
from tests.support.browser import chromium
from tests.support.cluster_agent import Objects, agent_for, create_apps, create_web_shop
from tests.support.hub import Hub, hostward
from tests.support.hub_site import site_on
from tests.support.networks import attach, define, pool
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.simulated_host import State
from tests.support.ssh_keys import Key

LAPTOP, PHONE = (1280, 900), (390, 1400)
JOIN_FAILS = "[preflight] Running pre-flight checks\nerror: the API endpoint 10.20.0.5:6443 timed out"


async def enrol(site, name, number, approve=True, **labels):
    nic = pb.Nic(name="eth0", mac=f"02:5e:10:00:00:{number:02x}", addresses=[f"10.20.0.{number + 10}/24"])
    facts = {"os": "Debian GNU/Linux 12", "kernel": "6.1.0-31", "cpus": 16, "memory_bytes": 64 << 30, "nics": [nic]}
    disks = [pb.Disk(name="nvme0n1", size_bytes=960 * 10**9)]
    return await site.enrol(approve, labels, hostname=name, agent_version="0.1.0", disks=disks, **facts)


async def populate(site):
    fleet = await SimulatedFleet(site).start(16)
    fleet.hosts.sort(key=lambda simulated: simulated.name)  # the order of their turns
    names = [simulated.name for simulated in fleet.hosts]
    await fleet.apply("patch-april", skipNodes=[names[9]], drain={"noticePeriod": "10m"})
    await site.until(ClusterUpgrade, "patch-april", lambda seen: seen.status.active)
    await site.change(ClusterUpgrade, "patch-april", spec={"abort": True})
    await site.reaches(ClusterUpgrade, "patch-april", "Aborted")
    pace = {"waves": [{"size": 1}], "maxUnavailable": 2, "drain": {"noticePeriod": "0s"}}
    await fleet.apply("patch-may", skipNodes=[names[9]], **pace)
    stock = [
        (f"{town}-{n:02}", town) for town, count in (("leeds", 9), ("york", 40), ("hull", 30)) for n in range(count)
    ]
    await for_each_concurrently(lambda each: enrol(site, each[1][0], each[0], town=each[1][1]), enumerate(stock), 8)
    await for_each_concurrently(fleet.go_offline, [each for each in site.simulated if each.name.startswith("leeds")])
    for number in range(7):
        new = await enrol(site, f"shop-097{number}", 190 + number, approve=False, town="bath", rack="r4", row="b")
    await fleet.go_offline(new)
    broken = await enrol(site, "fac2-n05", 202, town="fac2")
    broken.install_ends, broken.output = State.FAILED, JOIN_FAILS
    await site.machine("edge-7", "town=fac2")
    await site.reaches(HostwardMachine, "edge-7", "InstallFailed")
    await pool(site, 12, "batch")
    await site.reaches(HostPool, "batch", "Full")
    await define(site, cidr="10.30.0.0/27")
    await attach(site, pools=("batch",))
    for login, sudo in ("dana", True), ("omar", False):
        spec = HostUserSpec(login=login, keys=(Key().line,), sudo=sudo)
        await site.client.create(HostUser(metadata=site.meta(login), spec=spec))
    for simulated in fleet.hosts[:3]:
        await fleet.finish(simulated)
    cluster = SimulatedCluster(site)
    cluster.node = names[4]
    await cluster.pod("mes-0")
    await cluster.budget("mes", "mes-0")
    await site.until(ClusterUpgrade, "patch-may", lambda seen: seen.status.succeeded == 3, 90)
    await create_web_shop(objects := Objects(site.client, site.team), names[5], names[0])
    await create_apps(objects, 40, names[5:9])
    return names


async def main(folder):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home, Hub(home) as hub:
        async with site_on(hub.start()) as site:
            site.team, site.selector = "shop", "site=shop"
            await site.client.create(Namespace(metadata=ObjectMeta(name=site.team)))
            names = await populate(site)
            async with agent_for(site) as agent:
                await (await agent.start()).collect()
                for words in ["status"], ["why", "fac2-n05"], ["why", "patch-may"], ["host", "logs", "fac2-n05"]:
                    print(f"$ hostward {' '.join(words)}\n{(await hostward(hub.home, *words)).out}")
                link = (await hostward(hub.home, "dashboard", "-o", "json")).json()["url"]
                pages = {"overview": "", "hosts": "hosts", "host": "hosts/fac2-n05", "pools": "pools"}
                pages |= {"upgrade": "upgrades/shop/patch-may", "upgrades": "upgrades", "access": "access"}
                pages |= {"topology": "clusters/shop/edge", "impact": f"clusters/shop/edge?impact={names[5]}"}
                pages |= {
                    "aborted": "upgrades/shop/patch-april",
                    "clusters": "clusters",
                    "why": "why/machine/shop/edge-7",
                }
                pages |= {"offline": "hosts?state=Offline", "line": "overview/NeedsYou/host/shop-0970"}
                await asyncio.to_thread(take_screenshots, link, pages, folder)


def take_screenshots(link, pages, folder):
    root = link.partition("enter")[0]
    with chromium() as browser:
        browser.resize(*LAPTOP)
        browser.driver.get(f"{root}nothing")
        browser.driver.save_screenshot(folder / "not-found.png")
        browser.driver.get(root)
        browser.driver.save_screenshot(folder / "sign-in.png")
        browser.driver.get(link)
        browser.shows("Overview")
        for name, path in pages.items():
            browser.driver.get(root + path)
            browser.shows("Live", "#live")
            for look, size, scheme in ("light", LAPTOP, "light"), ("dark", LAPTOP, "dark"), ("phone", PHONE, "light"):
                browser.resize(*size)
                browser.prefer(scheme)
                browser.driver.save_screenshot(folder / f"{name}-{look}.png")
                print(*(f"{name}-{look}: cut off: {each}\n" for each in browser.cut_off()), sep="", end="")
            browser.resize(*LAPTOP)
        print(*browser.complaints(), sep="\n")


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    asyncio.run(main(Path(sys.argv[1])))
