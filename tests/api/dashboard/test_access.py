"""The page Access, in Chromium."""

import pytest

from tests.support.browser import drive
from tests.support.ssh_keys import Key


@pytest.mark.extended
async def test_the_old_key_and_sudo_of_one_offline_host_are_shown_with_that_host(site, browser):
    await site.open_for_machines()
    online, offline, old, new = await site.enrol(), await site.enrol(), Key(), Key()
    await site.install_on(online, "a")
    await site.install_on(offline, "b")
    await site.cli("user", "add", "dana", "--sudo", "--key", old.line)
    await site.go_offline(offline)
    assert (await site.cli("user", "add", "dana", "--no-sudo", "--replace", "--key", new.line, "--yes")).code == 3
    link = (await site.cli("dashboard", "-o", "json")).json()["url"]
    cause = f"still accepts the key {old.fingerprint} and sudo of {site.team}/dana"

    def script(wait):
        browser.driver.get(link)
        browser.shows(cause.removeprefix("still "))
        for team in ("", site.team):
            browser.driver.get(f"{link.partition('enter')[0]}access?team={team}&q={site.team}")
            browser.shows(f"{offline.name}: {cause}")
            assert sorted(browser.texts(".rights div")) == ["1 key on 1 host", "sudo 1 key on 1 host"]
        wait(offline.connect())
        browser.until(lambda: browser.texts(".rights div") == ["1 key"])
        browser.until(lambda: "still accepts" not in browser.text())
        assert browser.texts(".logins") == ["2 hosts"]

    await drive(script)
