"""In Chromium, each page says what is so: counts agree with their lists, and colours with their words."""

import asyncio
import re

import pytest
from selenium.webdriver import Keys

from hostward.api.hosts import Host
from hostward.api.upgrades import ClusterUpgrade
from hostward.api.users import HostUser, HostUserSpec
from tests.support.browser import drive
from tests.support.cluster_agent import Objects, agent_for, create_apps
from tests.support.dashboard import link_for
from tests.support.hub_site import reason_of
from tests.support.networks import TeamMember, new_mac
from tests.support.simulated_fleet import SimulatedFleet
from tests.support.ssh_keys import Key
from tests.support.store import start_store

PHONE = 390
GREEN = "rgba(23, 120, 74, 1)"


def sign_in(browser, link):
    """Gives a function that opens a page."""
    browser.prefer("light")
    browser.driver.get(link)
    browser.shows("Overview", "h1")
    return lambda path: browser.driver.get(link.partition("enter")[0] + path)


async def test_hosts_are_counted_filtered_and_found_by_all_that_is_true_of_them(site, browser, furnish):
    mac = new_mac()
    failed, new = await furnish(site, mac=mac), await site.enrol(approve=False)
    lease = (await site.until(Host, failed.name, lambda host: host.status.addresses)).status.addresses[0]
    for simulated in failed, new:
        await site.go_offline(simulated)
        await site.until(Host, simulated.name, lambda host: reason_of(host, "Connected") == "Offline")
    for number in range(7):
        await site.machine(f"lost-{number}", pool="none")
    link, team = await link_for(site), f"team={site.team}"

    def script(_):
        visit = sign_in(browser, link)
        counts = ["0 hosts healthy", "0 hosts under way", "1 host offline", "1 host needs you"]
        assert browser.texts(".counts a") == counts
        browser.shows("and 3 more")
        browser.driver.find_element("link text", "and 3 more").click()
        browser.until(lambda: browser.texts("#subjects a") == [f"lost-{number}" for number in range(7)])

        for state in "Offline", "NeedsYou":
            visit(f"?{team}")
            browser.click(f".counts .{state}")
            browser.shows("1 host matches")
            assert browser.texts("tbody .pill") == ["failed", "offline"]
        visit(f"hosts?state=Offline&selector={site.selector}")
        assert sorted(browser.texts("tbody th")) == sorted([failed.name, new.name])

        bare = mac.replace(":", "")
        for words in lease.address, mac.replace(":", "-").upper(), bare, f"{bare[:4]}.{bare[4:8]}.{bare[8:]}":
            visit(f"hosts?{team}&q={words}")
            assert browser.texts("tbody th") == [failed.name], words
        assert lease.address in browser.text("tbody")

        for page in "", "access", "pools", f"hosts/{failed.name}", f"why/machine/{site.team}/m":
            visit(f"{page}?{team}")
            assert not re.search(r"\bhosts?\d", browser.text()), "a space is missing"
            for width in PHONE, 1280:
                browser.resize(width)
                assert browser.cut_off() == [], (page, width)

    await drive(script)
    status = (await site.cli("status", "-o", "json")).json()
    assert [status[each] for each in ("hosts", "offline", "needYou", "offlineNeedYou")] == [1, 1, 1, 1]


async def test_a_users_count_of_hosts_leads_to_just_those_hosts(site, browser):
    await site.open_for_machines()
    online, silent = await site.enrol(), await site.enrol()
    await site.install_on(online, "a")
    await site.install_on(silent, "b")
    await site.client.create(HostUser(metadata=site.meta("dana"), spec=HostUserSpec(login="dana", keys=(Key().line,))))
    await site.reaches(HostUser, "dana", "Confirmed")
    await site.go_offline(silent)
    host = await site.get(Host, silent.name)
    unconfirmed = {"status": {"access": {"confirmed": None, "offered": host.status.access.confirmed}}}
    await site.client.patch(host, unconfirmed, status=True, checked=False)
    link = await link_for(site)

    def script(_):
        sign_in(browser, link)(f"access?team={site.team}")
        browser.shows("1 not confirmed")
        assert browser.texts(".logins a") == ["1 host"]
        browser.click(".logins a")
        browser.shows("Hosts", "h1")
        assert browser.texts("tbody th") == [online.name]

    await drive(script)


@pytest.mark.extended
async def test_an_upgrade_names_each_node_and_an_aborted_one_is_neither_green_nor_still_to_come(site, browser):
    fleet = await SimulatedFleet(site).start(3)
    first, waiting, skipped = (simulated.name for simulated in fleet.hosts)
    await fleet.apply(skipNodes=[skipped], waves=[{"size": 1, "soak": "1h"}], drain={"noticePeriod": "0s"})
    await fleet.finish(fleet.hosts[0])
    await site.reaches(ClusterUpgrade, "u", "Soaking", timeout=90)
    link = await link_for(site)

    def script(wait):
        visit = sign_in(browser, link)
        visit(f"upgrades/{site.team}/u")
        assert browser.texts(".tile") == [f"{first} Succeeded", f"{skipped} Skipped", f"{waiting} Waiting"]
        assert browser.texts(".wave h3") == ["Wave 1", "Skipped", "Still to come"]
        assert browser.one(".tile.done span").value_of_css_property("color") == GREEN

        wait(site.change(ClusterUpgrade, "u", spec={"abort": True}))
        browser.shows("aborted", ".top .pill")
        assert browser.one(".top .pill").value_of_css_property("color") != GREEN
        assert browser.texts(".tile.waiting") == [f"{waiting} Not upgraded"]
        assert not re.search("still to come|waiting", browser.text(), re.IGNORECASE)
        visit(f"upgrades?team={site.team}")
        assert browser.texts("#upgrades .pill.Plain") == ["aborted"]

    await drive(script)
    assert "1 done, 1 skipped, 1 not upgraded" in (await site.cli("upgrade", "list")).out


@pytest.fixture
def own_api_server(tmp_path):
    with start_store(tmp_path / "store") as store:
        yield store


@pytest.mark.extended
async def test_a_large_cluster_can_be_read_and_each_team_sees_only_its_own(site, other_site, own_api_server, browser):
    """Both clusters are named edge, and the other team's has a pod on a node with the name of one of our hosts."""
    fleet = await SimulatedFleet(site).start(16)
    chosen, second = (simulated.name for simulated in fleet.hosts[:2])
    ours = Objects(site.client, site.team)
    await create_apps(ours, 40, [chosen, second])
    await ours.pod("sick-0", chosen, await ours.workload("Deployment", "sick", 1, 0), ready=False)
    links = [await link_for(await TeamMember.of(each)) for each in (site, other_site)]

    def script(_):
        visit = sign_in(browser, links[0])
        visit(f"clusters/{site.team}/edge")
        assert len(browser.all("[data-kind=Host][href*=impact]")) == 16
        for width in PHONE, 1280:
            browser.resize(width)
            browser.driver.refresh()
            measure = "return document.querySelector('.vertex text').getBoundingClientRect().height"
            assert browser.driver.execute_script(measure) >= 12

        browser.click("[data-kind=Pod][href*=app-00]")
        browser.until(lambda: browser.texts("#members li") == ["app-00-0", "app-00-1"])
        browser.click("#members .tag")
        browser.until(lambda: not browser.all("#members"))
        browser.one("[name=impact]").send_keys(chosen, Keys.ENTER)
        browser.shows(f"If {chosen} goes")
        assert browser.texts(".losses .pill") == ["fewer"] * 40 + ["not ready"]
        lost = {each.split()[1].rstrip(":") for each in browser.texts(".vertex.lost title")}
        assert lost == {chosen, f"{site.team}/sick-0", *(f"{site.team}/app-{number:02}-0" for number in range(40))}
        assert "payroll" not in browser.driver.page_source
        visit(f"clusters/{other_site.team}/edge")
        browser.shows("Not found")

        visit = sign_in(browser, links[1])
        visit(f"clusters/{other_site.team}/edge?impact={chosen}")
        assert browser.texts(".losses b") == [f"Pod {other_site.team}/payroll"]
        assert (browser.all("[data-kind=Host]"), "app-00" in browser.driver.page_source) == ([], False)
        visit(f"clusters/{site.team}/edge?impact={chosen}&team={site.team}")
        browser.shows("Not allowed")

    async with agent_for(site) as agent, agent_for(other_site, store=own_api_server) as other_agent:
        await Objects(other_agent.client, other_site.team).pod("payroll", chosen)
        for each in await asyncio.gather(agent.start(), other_agent.start()):
            await each.collect()
        await drive(script)
