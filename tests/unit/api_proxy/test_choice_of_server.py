"""Which server the API proxy uses, when it leaves one, and how it reads its list."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.api_proxy.decide import GRACE_SECONDS, Server, State, best_first, is_ejected
from hostward.api_proxy.server_list import parse
from hostward.wire import api_proxy as wire


def servers_in(*states):
    """Make servers that have had these states since the time 0."""
    found = [Server(f"10.0.0.{number}", 6443) for number in range(len(states))]
    for server, state in zip(found, states, strict=True):
        server.record(state, 0)
    return found


@pytest.mark.parametrize(
    ("own", "other", "at_once", "after_the_grace"),
    [
        (State.UNREACHABLE, State.READY, True, True),
        (State.UNREACHABLE, State.NOT_READY, True, True),
        (State.HUNG, State.READY, True, True),
        (State.UNTRUSTED, State.READY, True, True),
        (State.NOT_READY, State.READY, False, True),
        (State.REFUSING, State.READY, False, True),
        (State.REFUSING, State.NOT_READY, False, True),
        (State.NOT_READY, State.NOT_READY, False, False),
        (State.HUNG, State.UNREACHABLE, False, False),
        (State.UNREACHABLE, State.UNCHECKED, False, False),
        (State.UNCHECKED, State.READY, False, False),
    ],
)
def test_a_server_is_ejected_only_for_a_better_one(own, other, at_once, after_the_grace):
    servers = servers_in(own, other)
    assert [is_ejected(servers[0], servers, now) for now in (0, GRACE_SECONDS)] == [at_once, after_the_grace]


def test_the_grace_runs_from_the_first_failure_and_anew_after_a_pass():
    servers = servers_in(State.NOT_READY, State.READY)
    servers[0].record(State.REFUSING, GRACE_SECONDS - 1)
    assert is_ejected(servers[0], servers, GRACE_SECONDS)
    servers[0].record(State.READY, 10)
    servers[0].record(State.NOT_READY, 11)
    assert not is_ejected(servers[0], servers, 12)


@given(st.lists(st.sampled_from(State), min_size=1, max_size=6), st.floats(0, 100))
def test_every_server_is_tried_and_the_first_choice_is_never_ejected(states, now):
    servers = servers_in(*states)
    order = best_first(servers)
    assert sorted(order, key=servers.index) == servers
    assert order[0] is servers[states.index(min(states))]
    assert not is_ejected(order[0], servers, now)


@given(st.lists(st.ip_addresses(v=4), min_size=1, max_size=wire.MOST_SERVERS, unique=True), st.booleans())
def test_the_proxy_reads_what_the_agent_writes(addresses, has_local):
    servers = tuple(f"{address}:6443" for address in addresses)
    text = wire.servers_text(wire.Document(wire.VERSION, servers, servers[-1] if has_local else None))
    expected = [((str(address), 6443), has_local and address == addresses[-1]) for address in addresses]
    assert list(parse(text).items()) == list(parse(text.replace("\n", " \r\n\n")).items()) == expected


@pytest.mark.parametrize("text", ["", "# none\n", "10.0.0.1", "api.example:6443", "10.0.0.1:0", "10.0.0.1:²", "\0:1"])
def test_a_list_that_cannot_be_used_is_refused_whole(text):
    with pytest.raises(ValueError, match=r"line 1 |no server"):
        parse(text)
