"""The dashboard in Chromium."""

import pytest
from selenium.webdriver import ActionChains, Keys

from hostward.api.hosts import Host
from hostward.api.upgrades import ClusterUpgrade
from hostward.wire import link_pb2 as pb
from tests.support.browser import drive
from tests.support.cluster_agent import Objects, agent_for, create_web_shop
from tests.support.networks import TeamMember, add_southbound_hosts
from tests.support.simulated_cluster import SimulatedCluster
from tests.support.simulated_fleet import SimulatedFleet

MARKUP = (
    """"'></pre></title></textarea><img src=x class=planted onerror=alert(1)>\r\n\ndata: <b class=planted>{{7*7}}"""
)


async def test_markup_stays_text_and_the_page_follows_the_store_as_one_types(site, browser, furnish):
    odd = {"os": MARKUP, "cpu_model": MARKUP, "disks": [pb.Disk(name="<i class=planted>", model=MARKUP)]}
    simulated = await furnish(site, MARKUP, **odd)
    cluster = SimulatedCluster(site)
    cluster.node = "gone"
    await cluster.maintenance(reason=MARKUP)
    await add_southbound_hosts(site, 55)
    link, driver = (await site.cli("dashboard", "-o", "json")).json()["url"], browser.driver
    root, team = link.partition("enter")[0], site.team

    def script(wait):
        driver.get(link)
        browser.shows(f"hostward why {simulated.name}")
        assert "#" not in driver.current_url
        for page in "upgrades", f"why/machine/{team}/m", f"hosts/{simulated.name}":
            driver.get(root + page)
            browser.shows("Live", "#live")  # so what is looked at has come down the stream too
            assert ("onerror=alert(1)>" in browser.text(), browser.all(".planted")) == (True, []), page
        assert "data: <b class=planted>{{7*7}}" in browser.text(".task pre")
        assert f"hostward machine retry m -n {team}" in browser.text("#why")

        browser.one(".task summary").click()
        wait(site.change(Host, simulated.name, metadata={"labels": {"rack": "r4"}}))
        browser.shows("rack=r4")
        assert browser.one(".task").get_attribute("open") is None

        driver.get(f"{root}hosts?selector={site.selector}")
        assert (browser.text("#count"), len(browser.all("tbody tr"))) == ("56 hosts match", 50)
        browser.one("[rel=next]").send_keys(Keys.ENTER)
        browser.until(lambda: len(browser.all("tbody tr")) == 6)
        ActionChains(driver).send_keys("/", "RACK=r4").perform()
        browser.shows("1 host matches")
        ActionChains(driver).send_keys(' "><u>').perform()
        browser.shows("No host matches")
        driver.refresh()
        assert browser.one("[name=q]").get_attribute("value") == 'RACK=r4 "><u>'

        shades = []
        for scheme in "light", "dark":
            browser.prefer(scheme)
            shades.append(browser.one("body").value_of_css_property("background-color"))
        browser.one("#theme").click()
        assert browser.one("body").value_of_css_property("background-color") == shades[0] != shades[1]
        assert browser.complaints() == []
        fetched = driver.execute_script("return performance.getEntriesByType('resource').map(each => each.name)")
        assert {each.startswith(root) for each in fetched} == {True}
        planting = "try { document.body.innerHTML = '<b>'; return 'taken' } catch { return 'refused' }"
        assert driver.execute_script(planting) == "refused"

    await drive(script)


@pytest.mark.extended
async def test_a_team_signs_in_by_token_watches_an_upgrade_and_explores_the_topology(site, browser):
    fleet, member, driver = await SimulatedFleet(site).start(2), await TeamMember.of(site), browser.driver
    first, second = fleet.hosts
    root = f"https://{site.address().web}/ui/"

    def script(wait, agent):
        driver.get(f"{root}upgrades")
        browser.one("#token").send_keys(member.token, Keys.ENTER)
        browser.shows("No upgrades")
        browser.complaints()
        wait(fleet.apply(drain={"noticePeriod": "0s"}))
        browser.until(lambda: browser.one("#upgrades th a").click() or True)
        browser.shows(first.name, ".tile.active")
        wait(fleet.finish(first))
        browser.shows(first.name, ".tile.done")
        wait(fleet.finish(second))
        wait(site.reaches(ClusterUpgrade, "u", "Succeeded", timeout=90))
        browser.until(lambda: len(browser.all(".tile.done")) == len(browser.all(".timeline rect")) == 2)

        driver.get(f"{root}clusters/{site.team}/edge")
        browser.shows("hostward capability install topology")
        objects = Objects(site.client, site.team)
        wait(create_web_shop(objects, first.name, second.name))
        wait(agent.collect())
        canvas, picture = browser.one("#canvas"), browser.one("#picture")

        def view():
            script = "return [arguments[0].scrollWidth, arguments[0].scrollLeft]"
            return driver.execute_script(script, canvas)

        width, _ = view()
        canvas.send_keys("++")
        wider, left = view()
        assert wider > 1.5 * width
        ActionChains(driver).drag_and_drop_by_offset(canvas, 40, 0).perform()
        moved = view()
        assert moved[1] == pytest.approx(left - 40, abs=1)
        wait(objects.pod("late", first.name))
        browser.until(lambda: "late" in picture.get_property("textContent"))
        assert view() == moved
        canvas.send_keys("0")
        assert view() == [canvas.get_property("clientWidth"), 0]

        driver.execute_script("arguments[0].focus()", browser.one(f".vertex[href*='impact={first.name}']"))
        ActionChains(driver).send_keys(Keys.ENTER).perform()
        browser.shows(f"StatefulSet {site.team}/db loses 1 pod; 0 of 1 ready stay", "#impact")
        lost = {each.get_property("textContent").split()[0] for each in browser.all(".vertex.lost")}
        assert lost == {"Host", "Node", "Pod", "StatefulSet", "Service", "Ingress"}
        assert browser.complaints() == []

    async with agent_for(site) as agent:
        await drive(script, await agent.start())
