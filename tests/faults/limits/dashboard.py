"""Cases for the dashboard's limits."""

import contextlib
import re
import secrets
import time

from cryptography.fernet import Fernet
from msgspec.structs import replace

from hostward.api.core import Namespace, Secret
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostGrantSpec
from hostward.api.selectors import parse_selector
from hostward.api.tasks import Action, HostTask, HostTaskSpec
from hostward.base.supervise import for_each_concurrently
from hostward.hub.dashboard.sessions import Cookies, Session, new_session_id
from hostward.hub.runtime.store_setup import load_authority
from tests.faults.limits.agents import add_hosts
from tests.faults.limits.cases import Table, names
from tests.support.dashboard import links_in, visitor
from tests.support.waiting import eventually

CASES = Table()
RBAC = "/apis/rbac.authorization.k8s.io/v1"


async def bind(site, role, namespace=""):
    """Bind a role to all of the team's service accounts, and return the binding's path."""
    path = f"{RBAC}/namespaces/{namespace}/rolebindings" if namespace else f"{RBAC}/clusterrolebindings"
    subjects = [{"kind": "Group", "name": f"system:serviceaccounts:{site.team}"}]
    binding = {"metadata": {"name": site.team}, "subjects": subjects, "roleRef": {"kind": "ClusterRole", "name": role}}
    await site.client.request("POST", path, binding)
    return f"{path}/{site.team}"


async def page_for_an_administrator(site, path, is_whole):
    await bind(site, "cluster-admin")
    async with visitor(site, await site.service_account_token("a")) as browser:

        async def read():
            page = (await browser.get(path))[1]
            return page if is_whole(page) else None

        return await eventually(read, 60, interval=0.5)


@CASES.checks("Signing in", "2 minutes")
async def link(site, seconds):
    """Store sign-in links as the hub does, but backdated, and try them."""
    cookies = Cookies(await load_authority(site.client))

    async def status_at(age):
        owner, key = secrets.token_hex(8), Fernet.generate_key()
        cookie = cookies.seal(Session(1, time.time() + 600, "a", id=new_session_id("a")))
        sealed = Fernet(key).encrypt_at_time(cookie.encode(), int(time.time()) - age)
        metadata = ObjectMeta(name=f"dashboard-link-{owner}", namespace=SYSTEM_NAMESPACE)
        await site.client.create(Secret(metadata=metadata, data={"session": sealed}))
        async with visitor(site) as browser:
            return await browser.use(f"#{owner}{key.decode().rstrip('=')}")

    assert [await status_at(seconds - 20), await status_at(seconds + 1)] == [303, 401]


@CASES.checks("Signing in", "8 hours")
async def session(site, seconds):
    """Backdate the hub's own session cookie, and try it."""
    cookies, began = Cookies(await load_authority(site.client)), time.time()
    async with visitor(site) as browser:
        signed_in = await browser.post("/ui/sign-in", token=await site.service_account_token("a"))
    given = cookies.open(signed_in.cookies[cookies.name].value)

    async def is_let_in_at(age):
        cookie = f"{cookies.name}={cookies.seal(replace(given, ends=given.ends - age))}"
        async with visitor(site) as browser, browser.request("GET", "/ui/", headers={"Cookie": cookie}) as response:
            return response.status != 401

    assert [await is_let_in_at(seconds - 60), await is_let_in_at(seconds + time.time() - began)] == [True, False]


@CASES.keeps("Sessions of one user", "20")
async def sessions(site, count):
    token = await site.service_account_token("a")
    async with contextlib.AsyncExitStack() as stack:
        browsers = [await stack.enter_async_context(visitor(site, token)) for _ in range(count)]
        are_open = [(await each.get("/ui/"))[0] != 401 for each in browsers]
    assert not are_open[0]
    return sum(are_open)


@CASES.ends("Signing in", "10 s")
async def right_taken_away(site, _):
    async def status_is(wanted):
        return (await browser.get(f"/ui/pools?team={site.team}"))[0] == wanted

    binding = await bind(site, "hostward-team", site.team)
    async with visitor(site, await site.service_account_token("a")) as browser:
        await eventually(lambda: status_is(200), 30)
        await site.client.request("DELETE", binding)
        await eventually(lambda: status_is(403), 60, interval=0.5)


@CASES.checks("Live pages", "256", also=("16",))
async def live_pages(site, most):
    async def fill(user):
        browser = await stack.enter_async_context(visitor(site, await site.service_account_token(user)))
        for count in range(most + 1):
            opening = browser.request("GET", "/ui/upgrades", headers={"Accept": "text/event-stream"})
            if (response := await stack.enter_async_context(opening)).status != 200:
                assert "limit of live pages: 256, and 16 for one user" in await response.text()
                return count
        return None

    async with contextlib.AsyncExitStack() as stack:
        assert [await fill(user) for user in names(most // 16 + 1)] == [16] * (most // 16) + [0]


@CASES.checks("Teams tried", "200")
async def teams(site, most):
    """The account's own team is tried first, and then the others by name."""

    def grant(team):
        spec = HostGrantSpec(namespace=team, selector=parse_selector("no=host"))
        return site.client.create(HostGrant(metadata=ObjectMeta(name=team), spec=spec))

    *_, last, beyond = others = [f"a-team-{number:03}" for number in range(most)]
    await for_each_concurrently(grant, others)
    for team in last, beyond:
        await site.client.create(Namespace(metadata=ObjectMeta(name=team)))
        await bind(site, "hostward-team", team)
    await site.until(HostGrant, beyond, lambda seen: seen.status.conditions, 120)
    async with visitor(site, await site.service_account_token("a")) as browser:
        page = (await browser.get("/ui/pools"))[1]
        assert (last in page, beyond in page) == (True, False)
        assert (await browser.get(f"/ui/pools?team={beyond}"))[0] == 200


@CASES.keeps("Rows on a page", "50")
async def rows(site, count):
    await add_hosts(site, count)
    page = await page_for_an_administrator(site, f"/ui/hosts?selector={site.selector}", lambda page: "page=2" in page)
    return sum(f"/hosts/{site.team}-" in link for link in links_in(page))


@CASES.keeps("Rows on a page", "50")
async def lines(site, count):
    await for_each_concurrently(lambda name: site.machine(name, pool=name), names(count))
    page = await page_for_an_administrator(site, f"/ui/?team={site.team}", lambda page: "And 1 more." in page)
    (rest,) = (link for link in links_in(page) if "page=2" in link)
    async with visitor(site, await site.service_account_token("b")) as browser:
        assert f"{count} of {count}" in (await browser.get(rest))[1]
    return len(re.findall(r"<li>\s+<", page))


@CASES.keeps("Rows on a page", "20")
async def tasks(site, count):
    await add_hosts(site, 1)
    spec = HostTaskSpec(host=f"{site.team}-0", action=Action.REBOOT, claim_id="a")
    for name in [*names(count - 1), "newest"]:
        await site.client.create(HostTask(metadata=site.meta(name), spec=spec))
    page = await page_for_an_administrator(site, f"/ui/hosts/{spec.host}", lambda page: "/newest" in page)
    assert "And 1 older task" in page
    return page.count('class="task"')
