"""Which address is dialled. Nothing here opens a connection."""

import contextlib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import HostwardError, InputError
from hostward.base.net import host_port
from hostward.cli.commands.agents.move import parse_place
from hostward.link.move import HubMove
from hostward.wire.hub_move import Destination, Document
from hostward.wire.token import HubAddress

HOME = HubAddress("old.invalid", 1, 2, "the CA")


def document(host, version=1):
    return msgspec.json.encode(Document(version, Destination(host, 1, 2) if host else None))


@given(st.lists(st.sampled_from(["a.invalid", "b.invalid", "old.invalid", None, "attempt", "attempt"])))
def test_whatever_it_is_told_the_old_address_gets_every_other_attempt_and_the_ca_stays(events):
    move, told, last = HubMove({}), None, None
    for event in events:
        if event != "attempt":
            move.take(document(told := event))
        elif there := move.next_attempt(HOME):
            assert (last, there) == (None, HubAddress(told, 1, 2, HOME.ca))
            assert there != HOME
            move.failed(HostwardError("no"))
            last = there
        else:
            last = None
    if told not in (None, HOME.host):
        assert {move.next_attempt(HOME), move.next_attempt(HOME)} == {None, HubAddress(told, 1, 2, HOME.ca)}


@pytest.mark.parametrize("bad", [document("b.invalid", version=2), document("b invalid"), b"{"])
def test_a_document_that_cannot_be_used_leaves_the_one_before(bad):
    move = HubMove({})
    move.take(document("a.invalid"))
    with pytest.raises((HostwardError, msgspec.MsgspecError)):
        move.take(bad)
    assert move.destination(HOME).host == "a.invalid"


@pytest.mark.parametrize(
    ("text", "place"),
    [
        (" Hub.Example.com. ", ("hub.example.com", None)),
        ("10.0.0.5:8443", ("10.0.0.5", 8443)),
        ("2001:db8::5", ("2001:db8::5", None)),
        ("[2001:db8::5]:1", ("2001:db8::5", 1)),
    ],
)
def test_an_address_is_read(text, place):
    assert parse_place(text) == place


@pytest.mark.parametrize(
    "text",
    ["", "h:", "h:0", "h:65536", "h:x", "https://h", "a b", "10.0.5", "10.0.0.256", "0.0.0.0", "fe80::1", "ff02::1"],
)
def test_what_cannot_be_a_hubs_address_is_refused(text):
    with pytest.raises(InputError):
        parse_place(text)


@given(st.text("ab19.:[]-/ \0é", max_size=12))
def test_any_text_is_refused_or_read_the_same_again(text):
    place = None
    with contextlib.suppress(InputError):
        place = parse_place(text)
    assert not place or parse_place(host_port(place[0], 7)) == (place[0], 7)
