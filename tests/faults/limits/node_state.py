"""Cases for the node-state server's limits."""

from tests.faults.limits.cases import Refusal, Table, names
from tests.faults.limits.ports import silence, with_words
from tests.support.node_state import Nodes, notices
from tests.support.raw_clients import RawClients, sources
from tests.support.waiting import eventually

CASES = Table()
ADVISORIES = names(17, "example.com/advice")


def get(path):
    return f"GET {path} HTTP/1.1\r\nHost: a\r\n\r\n".encode()


@CASES.refuses("`?wait=`", "10 minutes", "limit of 10m")
async def wait(site, seconds):
    status, _, text = await site.node_state.ask(f"/v1/nodes/none?wait={seconds}s&until=unknown")
    if status != 200:
        raise Refusal(text)


@CASES.checks("Requests that a replica", "5,000", also=("2,048",))
async def held(site, most):
    port, request = site.node_state.port, get("/v1/nodes/none?wait=5m")
    with RawClients() as raw_clients:
        crowd = await raw_clients.crowd(most + 1, port, sources(1), then=lambda each: each.say(request))
        await site.node_state.shows("waiting_clients", most)
        await eventually(lambda: with_words(crowd, f"Hostward-Limit: {most} waiting"))
        (refused,) = (each for each in crowd if each.heard)
        raw_clients.hang_up(refused)
        await site.node_state.ready()
        others = await raw_clients.crowd(2048, port, sources(1), then=lambda each: each.say(get("/healthz")))
        await eventually(lambda: all(each.heard for each in others), 60)
        last = (await raw_clients.call(port)).say(get("/healthz"))
        await eventually(last.ended.is_set)
        assert not last.heard


def port(site):
    return site.node_state.port


silence(CASES, "Time to send a request", "10 s", "silent", port)
silence(CASES, "Time to send a request", "75 s", "idle", port, act=lambda each: each.say(get("/healthz")))


@CASES.keeps("Causes", "16")
async def causes(site, count):
    node = await Nodes(site.client).add(notices(**{name: {"reason": name} for name in names(count)}))
    return len((await site.node_state.says(node, state="shutting-down"))["causes"])


@CASES.keeps("Causes", "16")
async def advisories(site, count):
    assert len(ADVISORIES) == count
    node = await Nodes(site.client).add(
        {"spec": {"taints": [{"key": key, "effect": "NoSchedule"} for key in ADVISORIES]}}
    )

    async def shown():
        return (await site.node_state.state(node)).get("advisories")

    return len(await eventually(shown))
