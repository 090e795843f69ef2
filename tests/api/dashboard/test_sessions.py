"""Signing in and out, and the pages for addresses that lead nowhere."""

import dataclasses
import socket
import time

from aiohttp import test_utils, web

from hostward.api.core import Secret
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.hub.dashboard.login import LoginHandler
from hostward.hub.dashboard.renderer import Renderer
from hostward.hub.dashboard.sessions import Cookies, Session, new_session_id
from hostward.hub.runtime.store_setup import load_authority
from hostward.hub.web.callers import Callers
from hostward.kube.client import Client
from tests.support.browser import drive
from tests.support.dashboard import link_for, text_of, visitor


async def status_with(site, cookie):
    async with visitor(site) as copy, copy.request("GET", "/ui/", headers={"Cookie": cookie}) as response:
        return response.status


async def test_a_session_ends_with_a_new_sign_in_or_with_its_record_and_other_browsers_go_on(site):
    token = await site.service_account_token("nobody")

    async def sign_in(browser):
        return (await browser.post("/ui/sign-in", token=token)).headers["Set-Cookie"].partition(";")[0]

    async with visitor(site) as laptop, visitor(site) as phone:
        cookies = [await sign_in(each) for each in (laptop, laptop, phone)]
        assert [await status_with(site, each) for each in cookies] == [401, 403, 403]
        async with laptop.stream("/ui/") as next_page:
            assert await next_page()
            assert [(await laptop.post("/ui/sign-out")).status for _ in range(2)] == [303, 303]
            assert await next_page() is None
        assert [await status_with(site, each) for each in cookies] == [401, 401, 403]

        for record in await site.client.list(Secret, SYSTEM_NAMESPACE, labels="hostward.dev/dashboard-session"):
            assert not record.data
            await site.client.delete(record)
        assert await status_with(site, cookies[2]) == 401


async def test_a_sign_out_that_the_store_has_not_taken_says_so_and_can_be_tried_again(site):
    cookies = Cookies(await load_authority(site.client))
    cookie = f"{cookies.name}={cookies.seal(Session(1, time.time() + 600, id=new_session_id('dana')))}"
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        access = dataclasses.replace(site.client.access, server=f"https://127.0.0.1:{not_listening.getsockname()[1]}")
        async with Client(access) as store:
            app = web.Application()
            app.add_routes(LoginHandler(Callers(store), cookies, store, Renderer()).routes())
            async with test_utils.TestClient(test_utils.TestServer(app)) as client:
                response = await client.post("/ui/sign-out", data={"": ""}, headers={"Cookie": cookie})
                assert (response.status, "Set-Cookie" in response.headers) == (503, False)
                assert "You are still signed in" in await response.text()


async def test_a_new_link_works_in_the_tab_of_a_used_one_and_a_reload_gives_a_page(site, browser):
    used, driver = await link_for(site), browser.driver
    async with visitor(site) as someone:
        assert await someone.use(used) == 303

    def script(wait):
        driver.get(used)
        browser.shows("That link has been used")
        driver.get(wait(link_for(site)))
        browser.shows("Overview")

        driver.get(used)
        browser.shows("This browser is still signed in")
        driver.refresh()
        browser.shows("Overview")

        driver.delete_all_cookies()
        driver.get(used.partition("#")[0])
        browser.shows("paste the part of the link")
        driver.get(wait(link_for(site)))
        browser.shows("Overview")

    await drive(script)


async def test_an_address_that_leads_nowhere_gives_a_page_with_a_way_back(site):
    as_a_browser = {"Accept": "text/html"}
    async with visitor(site) as someone:
        for method, path, status in (
            ("GET", "/ui/nothing", 404),
            ("GET", "/ui/static/nothing", 404),
            ("GET", "/dashboard", 404),
            ("GET", "/ui/sign-out", 405),
            ("POST", "/ui/hosts", 405),
            ("POST", "/ui/enter", 403),
        ):
            async with someone.request(method, path, headers=as_a_browser) as response:
                assert (response.status, response.content_type) == (status, "text/html"), path
                assert ("Allow" in response.headers) == (status == 405)
                assert "Go to the overview" in text_of(await response.text())
        assert (await someone.get("/ui/sign-in"))[0] == 302
        assert "<html" not in (await someone.get("/v1/nothing"))[1]
