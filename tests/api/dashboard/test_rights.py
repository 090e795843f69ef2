"""Tests who may sign in to the dashboard, and what each viewer is shown."""

import asyncio

import pytest

from hostward.api.core import Secret, ServiceAccount
from hostward.api.hosts import Host
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.pools import HostGrant, HostGrantSpec
from hostward.base.supervise import for_each_concurrently
from hostward.hub.dashboard.viewers import MAX_TEAMS_TRIED
from tests.support.dashboard import link_for, links_in, text_of, visitor
from tests.support.networks import TeamMember
from tests.support.waiting import eventually

PAGES = ("", "hosts", "pools", "upgrades", "access", "clusters")


async def test_a_team_sees_only_its_own_in_every_page_stream_and_command(site, other_site, furnish):
    # Twins, so that each Host has a warning that names the other.
    ours, theirs = [await furnish(each, machine_id=site.team) for each in (site, other_site)]
    await site.reaches(Host, ours.name, "DuplicateHardware", "DuplicateHardware")
    member, other = await TeamMember.of(site), other_site.team
    async with visitor(site, member.token) as team, visitor(site) as admin:
        seen, waiting = {}, {"/ui/"}
        while waiting:
            path = waiting.pop()
            status, seen[path] = await team.get(path)
            assert status == 200, path
            waiting |= links_in(seen[path]) - seen.keys()
        assert len(seen) > 15

        assert await admin.use(await link_for(site)) == 303
        foreign = [f"/ui/hosts/{theirs.name}", f"/ui/upgrades/{other}/u", f"/ui/clusters/{other}/edge"]
        kinds = {"machine": "m", "pool": "default", "network": "lan", "user": "dana", "cluster": "edge", "upgrade": "u"}
        foreign += [f"/ui/why/{kind}/{other}/{name}" for kind, name in kinds.items()]
        foreign += [
            f"/ui/why/{kind}/{name}" for kind, name in (("host", theirs.name), ("grant", other), ("definition", other))
        ]
        for path in foreign:
            assert (await admin.get(path))[0] == 200, path
            assert (await team.get(path))[0] == 404, path
        for path in [*foreign, *(f"/ui/{page}" for page in PAGES)]:
            status, page = await team.get(f"{path}?team={other}")
            assert (status in (403, 404), theirs.name in page.partition("<main")[2]) == (True, False), path
        for query in f"q={other}", f"selector={other_site.selector}", f"pool={other}/default", f"user={other}/dana":
            assert theirs.name in (await admin.get(f"/ui/hosts?{query}"))[1]
            assert "No host matches" in (await team.get(f"/ui/hosts?{query}"))[1]
        for path in [*seen, *foreign]:
            async with team.stream(path) as next_page:
                seen[f"stream {path}"] = await next_page()

    for words in ["status"], ["status", "-o", "json"], ["why", ours.name], ["why", "m"], ["host", "logs", ours.name]:
        done = await member.cli(*words)
        assert (done.code, ours.name in done.out) == (0, True), done
        seen[" ".join(words)] = done.out + done.err
    assert [where for where, text in seen.items() if other in text] == []
    assert "Nothing that you may see" in (await member.cli("why", theirs.name)).error(2)
    assert "There is no host" in (await member.cli("host", "logs", theirs.name)).error(2)
    assert "may not list" in (await member.cli("status", team=other)).error(1)


async def test_a_link_works_once_and_only_the_latest(site):
    old, link = await link_for(site), await link_for(site)
    stored = await site.client.list(Secret, SYSTEM_NAMESPACE, labels="hostward.dev/dashboard-link")
    assert not any(link.partition("#")[2][16:].encode() in each.data["session"] for each in stored)
    async with visitor(site) as first, visitor(site) as second:
        assert [await first.use(each) for each in (old, link[:-4] + "AAAA", "#", "#" + "\u0661" * 59)] == [401] * 4
        assert sorted(await asyncio.gather(first.use(link), second.use(link))) == [303, 401]
        assert sorted([(await each.get("/ui/hosts"))[0] for each in (first, second)]) == [200, 401]


async def test_nothing_is_shown_without_signing_in_and_no_other_site_can_sign_anyone_in(site):
    token = await site.service_account_token("nobody")
    async with visitor(site) as stranger:
        for page in PAGES:
            status, text = await stranger.get(f"/ui/{page}")
            assert (status, text_of(text).split()[:5]) == (401, ["Sign", "in", "·", "Hostward", "Hostward"])
        assert (await stranger.post("/v1/dashboard/links")).status == 401
        assert (await stranger.post("/ui/sign-in", token="wrong")).status == 401
        for headers in {"Origin": "https://example.com"}, {"Sec-Fetch-Site": "same-site"}:
            assert (await stranger.post("/ui/sign-in", headers, token=token)).status == 403

        folded = f"Bearer {token[:40]}\r\n{token[40:]}\n"
        for then, place in (
            ("//example.com", "/ui/"),
            ("/ui/..//example.com", "/ui/"),
            ("/ui/hosts?q=a", "/ui/hosts?q=a"),
        ):
            answer = await stranger.post("/ui/sign-in", token=folded, then=then)
            assert (answer.status, answer.headers["Location"]) == (303, place)
        cookie = answer.headers["Set-Cookie"]
        assert ("HttpOnly" in cookie, "Secure" in cookie, token[-20:] in cookie) == (True, True, False)
        assert [(await stranger.get(f"/ui/{page}"))[0] for page in PAGES] == [403] * len(PAGES)
        assert (await stranger.post("/v1/dashboard/links")).status == 401  # a session opens pages, and nothing else
        assert (await stranger.get(f"/v1/namespaces/{site.team}/hosts"))[0] == 401
        assert (await stranger.post("/ui/hosts")).status == 405
        await stranger.post("/ui/sign-out")
        assert (await stranger.get("/ui/"))[0] == 401


@pytest.mark.extended
async def test_an_open_page_loses_what_its_viewer_has_lost(site):
    await site.open_for_machines()
    member = await TeamMember.of(site)
    async with visitor(site) as team:
        assert await team.use(await link_for(member)) == 303
        async with team.stream("/ui/pools"), team.stream(f"/ui/clusters?team={site.team}") as next_page:
            assert "edge" in await next_page()
            path = f"/apis/rbac.authorization.k8s.io/v1/namespaces/{site.team}/rolebindings/member"
            await site.client.request("DELETE", path)
            async with asyncio.timeout(90):
                while "Not allowed" not in await next_page():
                    pass
                await site.client.delete(await site.get(ServiceAccount, "member"))
                assert await next_page() is None

        async def is_signed_out():
            return (await team.get("/ui/"))[0] == 401

        await eventually(is_signed_out)


async def test_the_team_menu_says_when_it_could_not_ask_about_every_team(site):
    member, notice = await TeamMember.of(site), "some of yours may be missing"
    names = [f"{site.team}-{number}" for number in range(MAX_TEAMS_TRIED)]
    grants = [HostGrant(metadata=ObjectMeta(name=name), spec=HostGrantSpec(namespace=name)) for name in names]
    async with visitor(site, member.token) as team:

        async def has_notice():
            return notice in (await team.get("/ui/"))[1]

        assert not await has_notice()
        try:
            await for_each_concurrently(site.client.create, grants)
            await eventually(has_notice)
        finally:
            await for_each_concurrently(site.client.delete, grants)
