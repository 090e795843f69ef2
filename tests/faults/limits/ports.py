"""Cases for the limits on callers of the link, web, health and southbound ports."""

import asyncio
import contextlib
import json
import time

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from hostward.api.network_bindings import Attachment, Bindings
from hostward.api.network_definitions import NetworkDefinition
from hostward.hub.features.networks.binding_tables import read_state, save_bindings
from hostward.wire import southbound_pb2
from tests.faults.limits import bombs
from tests.faults.limits.cases import Refusal, Table, command, names
from tests.support import southbound
from tests.support.memory import MIB
from tests.support.networks import TeamMember, define, pool, poolname
from tests.support.raw_clients import HELLO, WRONG_PROOF, RawClients, sources
from tests.support.waiting import eventually

CASES = Table()
DOWNLOAD = b"GET /agent/amd64.tar.gz HTTP/1.1\r\nHost: a\r\n\r\n"


def post(path, body=b"", *headers, length=None):
    lines = [f"POST {path} HTTP/1.1", "Host: a", f"Content-Length: {length or len(body)}", *headers, "", ""]
    return "\r\n".join(lines).encode() + body


def form(path, body, *headers, **more):
    return post(path, body, "Content-Type: application/x-www-form-urlencoded", *headers, **more)


async def answer_to(site, request):
    with RawClients(site.ca) as raw_clients:
        raw_client = (await raw_clients.call(site.hub.web_port, tls="web")).say(request)
        return (await eventually(lambda: raw_client.heard.partition(b"\r\n\r\n")[2] and raw_client.heard)).decode()


def with_words(crowd, words):
    return sum(words.encode() in each.heard for each in crowd)


async def handshakes(site, count, addresses):
    """Return how many connections got a challenge. All do TLS first, since a challenge lasts only 10 s."""
    with RawClients(site.ca) as raw_clients:
        crowd = await raw_clients.crowd(count, site.hub.link_port, addresses, "link")
        for each in crowd:
            each.open_stream(HELLO)
        await eventually(lambda: all(each.has_message() for each in crowd))
        return len(crowd) - with_words(crowd, "limit of handshakes at once: 512, and 128 from one address")


CASES.keeps("Link handshakes", "128", "from_one")(lambda site, n: handshakes(site, n, sources(1, 20)))
CASES.keeps("Link handshakes", "512", "from_all")(lambda site, n: handshakes(site, n, sources(8, 30)))


async def holds_to_rate(wave, rate, burst, size):
    """Assert a rate limit. `wave` makes `size` attempts at once, and returns how many were refused."""
    began, passed = time.monotonic(), 0
    for _ in range(50):
        passed += size - (refused := await wave())
        if refused:
            break
    assert refused, "none was refused"
    assert burst <= passed <= burst + rate * (time.monotonic() - began) + size // 2, f"{passed} passed"


@CASES.checks("Failed handshakes", "20", also=("200",))
async def wrong_proofs(site, rate):
    async def wave():
        crowd = await raw_clients.crowd(60, site.hub.link_port, sources(1, 40), "link")
        for each in crowd:
            each.open_stream(HELLO, WRONG_PROOF)
        await eventually(lambda: all(each.stream_has_ended() for each in crowd))
        for each in crowd:
            raw_clients.hang_up(each)
        return with_words(crowd, f"limit of {rate} failures a second")

    with RawClients(site.ca) as raw_clients:
        await holds_to_rate(wave, rate, 200, 60)


async def requests_hold_to_rate(site, request, rate, says):
    async def wave():
        crowd = await raw_clients.crowd(3 * rate, site.hub.web_port, sources(1), "web")
        for each in crowd:
            each.say(request)
        await eventually(lambda: all(each.heard.partition(b"\r\n\r\n")[2] for each in crowd), 60)
        for each in crowd:
            raw_clients.hang_up(each)
        return with_words(crowd, says)

    await asyncio.sleep(2)  # the burst is whole again
    with RawClients(site.ca) as raw_clients:
        await holds_to_rate(wave, rate, 2 * rate, 3 * rate)


@CASES.checks("Token checks on", "50", also=("100",))
def wrong_tokens(site, rate):
    request = post("/v1/dashboard/links", b"", "Authorization: Bearer wrong")
    return requests_hold_to_rate(site, request, rate, f"limit of {rate} token checks a second")


@CASES.checks("Links made", "10")
async def links_made(site, rate):
    request = post("/v1/dashboard/links", b"", f"Authorization: Bearer {await site.service_account_token('a')}")
    await answer_to(site, request)
    await requests_hold_to_rate(site, request, rate, f"limit of {rate} links a second")


@CASES.checks("Links made", "50")
def links_tried(site, rate):
    return requests_hold_to_rate(site, form("/ui/enter", b"code=a"), rate, f"limit of {rate} ")


async def connections_kept(port, count):
    """Return how many connections a port keeps. All must open within 10 s, after which silent ones are closed."""
    with RawClients() as raw_clients:
        began, crowd = time.monotonic(), await raw_clients.crowd(count, port, sources(1))
        assert (seconds := time.monotonic() - began) < 9, f"too busy a machine to tell: they took {seconds:.0f} s"
        await asyncio.wait_for(crowd[-1].ended.wait(), 9)
        return sum(not each.ended.is_set() for each in crowd)


# Each TLS connection has a buffer of 256 KiB, which counts against the cap although it is not touched.
CASES.keeps("Connections", "4,096", "web", room=2048 * MIB)(lambda site, n: connections_kept(site.hub.web_port, n))
CASES.keeps("Connections", "4,096", "health")(lambda site, n: connections_kept(site.hub.health_port, n))


async def stalled_download(raw_clients, site, address):
    raw_client = (await raw_clients.call(site.hub.web_port, address, "web")).say(DOWNLOAD).read_once()
    await eventually(lambda: raw_client.heard, 120, interval=0.005)
    return raw_client


@CASES.checks("Agent downloads", "64", also=("32",))
async def downloads(site, most):
    async def fill(address):
        for count in range(most + 1):
            if b" 200 " not in (last := await stalled_download(raw_clients, site, address)).heard[:20]:
                last.transport.resume_reading()
                await eventually(lambda last=last: b"limit of downloads at once: 64, and 32 from one" in last.heard)
                return count
        return None

    with RawClients(site.ca) as raw_clients:
        counts = [await fill(address) for address in sources(8)]
    assert (counts[0], sum(counts), counts[-1]) == (32, most, 0), counts


@CASES.checks("Agent downloads", "60 s", only_waits=True)
async def stall(site, seconds):
    async def is_whole_after(pause):
        raw_client = await stalled_download(raw_clients, site, "127.0.0.50")
        await asyncio.sleep(pause)
        raw_client.transport.resume_reading()
        await eventually(raw_client.ended.is_set, 60)
        head, _, body = raw_client.heard.partition(b"\r\n\r\n")
        return f"Content-Length: {len(body)}\r\n".encode() in head

    with RawClients(site.ca) as raw_clients:
        assert await asyncio.gather(is_whole_after(seconds - 10), is_whole_after(seconds + 10)) == [True, False]


def silence(cases, row, figure, name, port, tls=None, act=lambda raw_client: None, late=15):
    async def wait(site, _):
        with RawClients(site.ca) as raw_clients:
            act(raw_client := await raw_clients.call(port(site), "127.0.0.60", tls))
            await raw_client.ended.wait()

    cases.ends(row, figure, name, late)(wait)


def link(site):
    return site.hub.link_port


def web(site):
    return site.hub.web_port


silence(CASES, "Time to give a proof", "10 s", "no_tls", link)
silence(CASES, "Time to give a proof", "about 30 s", "no_stream", link, "link", lambda each: each.greet(), late=60)
silence(CASES, "Time to send an HTTP", "10 s", "no_tls", web)
silence(CASES, "Time to send an HTTP", "10 s", "half_a_head", web, "web", lambda each: each.say(b"GET / HT"))
silence(
    CASES,
    "Time to send an HTTP",
    "10 s",
    "half_a_body",
    web,
    "web",
    lambda each: each.say(form("/ui/enter", b"", length=9)),
)
silence(CASES, "Time to send an HTTP", "10 s", "health", lambda site: site.hub.health_port)


@CASES.ends("Time to give a proof", "10 s")
async def no_proof(site, seconds):
    with RawClients(site.ca) as raw_clients:
        raw_client = (await raw_clients.call(site.hub.link_port, "127.0.0.60", "link")).open_stream(HELLO)
        await eventually(lambda: f"within the limit of {seconds}s".encode() in raw_client.heard, 60)


async def send_body(site, path, body, *headers):
    token = await site.service_account_token(f"a{len(body)}")
    raise Refusal(await answer_to(site, form(path, body, f"Authorization: Bearer {token}", *headers)))


@CASES.refuses("An HTTP body", "1 MiB", "(?s) 413 .*limit of 1 MiB", then="^HTTP/1.1 40[034]")
def body_for_the_broker(site, size):
    return send_body(site, "/v1/networks/a/challenges", b'{"poolname":"a.b.c"}'.ljust(size))


@CASES.refuses("An HTTP body", "1 MiB", "(?s) 413 .*1048576", then="^HTTP/1.1 401")
def body_of_a_form(site, size):
    return send_body(site, "/ui/enter", b"code=".ljust(size, b"a"))


@CASES.refuses("An HTTP body", "1 MiB", "^HTTP/1.1 413", edge=False)
def compressed_body(site, _):
    return send_body(site, "/v1/networks/a/challenges", bombs.gzipped(900 * MIB), "Content-Encoding: gzip")


async def borrower(site):
    if not hasattr(site, "member"):
        await pool(site, 0)
        await define(site)
        site.member = await TeamMember.of(site)
    return site.member


@CASES.refuses("A network's", "250", "limit of 250 pools")
async def pools_of_a_network(site, count):
    member, others = (
        await borrower(site),
        dict.fromkeys(names(count - 1, "other.a.p"), Attachment(user="a", binding="default")),
    )
    await site.until(NetworkDefinition, site.team, lambda definition: definition.status.conditions)
    await save_bindings(site.client, await read_state(site.client, site.team), Bindings(pools=others))
    status, answer = await member.bind(site.team, await member.sign(await member.challenge(site.team)))
    if status != 200:
        raise Refusal(answer["message"])


@CASES.refuses("Pools of one Network", "200", "length <= 200", then="^(?!.*length)")
async def members_in_a_request(site, count):
    members = [{"host": name, "mac": "02:00:00:00:00:01"} for name in names(count)]
    path, body = f"networks/{site.team}/pools/{await poolname(site)}/members", {"gone": [], "signature": "a"}
    raise Refusal((await (await borrower(site)).call("PATCH", path, body | {"members": members}))[1]["message"])


@contextlib.asynccontextmanager
async def watching(site, count):
    async with site.southbound.channel() as channel:
        calls = [health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest()) for _ in range(count)]
        await asyncio.gather(*(call.read() for call in calls))
        yield channel, calls


def health_check(channel, timeout=30):
    return southbound.outcome(
        health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=timeout)
    )


@CASES.checks("The southbound port", "128")
async def calls_on_a_connection(site, most):
    """Check that one more call waits in the client, and that on another connection it meets the address's limit."""
    async with watching(site, most) as (channel, _), site.southbound.channel() as other:
        assert (await health_check(channel, timeout=2)).startswith("DEADLINE_EXCEEDED")
        assert "limit of calls without a token at once: 512, and 128 from one" in await health_check(other)


@CASES.ends("Southbound token checks", "60 s")
async def call_without_a_token(site, seconds):
    async with watching(site, 1) as (_, (call,)):
        assert f"limit of a call is {seconds}s" in await southbound.outcome(call.read())


@CASES.checks("Failed handshakes", "20", also=("200",))
async def wrong_southbound_tokens(site, rate):
    async def wave():
        answer = await asyncio.gather(*(southbound.outcome(caller.beat("INACTIVE")) for _ in range(60)))
        return sum(f"limit of {rate} failures a second" in each for each in answer)

    async with site.southbound.channel() as channel:
        caller = southbound.Caller(channel, "wrong", southbound.new_guid())
        await holds_to_rate(wave, rate, 200, 60)


async def call_southbound(site, size=100, metadata=0, **options):
    name, guid = f"{site.team}-{size}-{metadata}", southbound.new_guid()
    token = json.loads(await command(site, "host", "add", name, "--guid", guid, "-o", "json"))["token"]
    request = southbound_pb2.UpdateClusterStatusRequest(node_guid=guid.ljust(size - 5), code="INACTIVE")
    request.node_guid += " " * (size - request.ByteSize())
    async with site.southbound.channel() as channel:
        method = channel.unary_unary(f"/{southbound.SERVICE}/UpdateClusterStatus")
        pairs = [("authorization", f"Bearer {token}"), ("more", "a" * metadata)]

        async def known():
            answer = await southbound.outcome(method(request.SerializeToString(), metadata=pairs, **options))
            return None if "does not know" in answer or "failures" in answer else answer

        if (answer := await eventually(known)) != "OK":
            raise Refusal(answer)


CASES.refuses("The southbound port", "4 KiB", "4096", "request")(call_southbound)
CASES.refuses("The southbound port", "4 KiB", "4096|[Cc]ompress", "compressed_request", edge=False)(
    lambda site, _: call_southbound(site, 2 * MIB, compression=grpc.Compression.Gzip)
)
# gRPC counts its own headers too, which take under 1,000 bytes.
CASES.refuses("The southbound port", "32 KiB", "32768", "metadata", step=1001)(
    lambda site, n: call_southbound(site, metadata=n - 1000)
)
