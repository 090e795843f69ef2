"""Requests the dashboard's pages and event streams without a browser."""

import contextlib
import html
import re

import aiohttp

from hostward.kube.tls import tls_context
from hostward.wire.token import SERVER_NAME


@contextlib.asynccontextmanager
async def visitor(site, token=None, hub=None):
    async with aiohttp.ClientSession(cookie_jar=aiohttp.CookieJar(unsafe=True)) as session:
        made = Visitor(session, f"https://{site.address(hub).web}", tls_context(site.ca.encode()))
        if token:
            assert (await made.post("/ui/sign-in", token=token)).status == 303
        yield made


class Visitor:
    """An HTTP client with a cookie jar, like one browser."""

    def __init__(self, session, base, tls):
        self.session, self.base = session, base
        self._options = {"ssl": tls, "server_hostname": SERVER_NAME, "allow_redirects": False}

    def request(self, method, path, **options):
        return self.session.request(method, self.base + path, **self._options, **options)

    async def post(self, path, headers=None, **form):
        async with self.request("POST", path, data=form or {"": ""}, headers=headers) as response:
            await response.read()
            return response

    async def use(self, link):
        return (await self.post("/ui/enter", code=link.partition("#")[2])).status

    async def get(self, path):
        async with self.request("GET", path) as response:
            return response.status, await response.text()

    @contextlib.asynccontextmanager
    async def stream(self, path):
        """Open a page's event stream. The block gets a function that returns the next page, or None at the end."""
        async with self.request("GET", path, headers={"Accept": "text/event-stream"}) as response:

            async def next_page():
                lines = []
                while line := (await response.content.readline()).decode():
                    if line.startswith("data: "):
                        lines.append(line[6:])
                    elif lines:
                        return "".join(lines)
                return None

            yield next_page


async def link_for(who):
    return (await who.cli("dashboard", "-o", "json")).json()["url"]


def links_in(page):
    return {html.unescape(each) for each in re.findall(r'href="(/ui/(?!static)[^"]*)"', page)}


def text_of(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())
