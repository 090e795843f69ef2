"""The stream from an agent's feed to the hub's mirror."""

import zlib

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

from hostward.base.errors import HostwardError
from hostward.cluster.feed import Feed
from hostward.hub.features.capabilities.mirror import Mirror, NeedsSnapshot
from hostward.wire import capabilities as wire
from hostward.wire import link_pb2 as pb


def number(item):
    return msgspec.json.decode(item, type=int)


class Streams(RuleBasedStateMachine):
    """Whatever is lost on the way, the hub only ever holds a state that the agent had."""

    def __init__(self):
        super().__init__()
        self.patch = pytest.MonkeyPatch()
        self.patch.setattr(wire, "_BATCH_SIZE", 4)
        self.feed, self.mirror, self.truth, self.past, self.wire = Feed("c"), Mirror(number), {}, [None], []
        self.feed.complete()

    def teardown(self):
        self.patch.undo()
        for _ in range(3):  # a loss shows only with the next message, and the snapshot follows that
            self.put("last", len(self.past))
            self.send()
            while self.wire:
                self.arrive(lost=False)
        assert (self.mirror.items, self.mirror.live) == (self.truth, True)

    @rule(id_=st.sampled_from("abcdef"), value=st.none() | st.integers(0, 3))
    def put(self, id_, value):
        item = None if value is None else b"%d" % value
        self.feed.put(id_, item)
        self.truth = {key: each for key, each in (self.truth | {id_: item}).items() if each is not None}

    @rule()
    def send(self):
        self.past.append(self.truth)
        self.wire += self.feed.messages()

    @precondition(lambda self: self.wire)
    @rule(lost=st.booleans())
    def arrive(self, lost):
        message = self.wire.pop(0)
        try:
            if not lost:
                self.mirror.take(message)
        except NeedsSnapshot:
            self.feed.resync()

    @rule()
    def reconnect(self):
        self.wire.clear()
        self.mirror.interrupt()
        self.feed.resync()

    @invariant()
    def the_copy_is_a_state_that_was_true(self):
        assert self.mirror.items in self.past


TestStreams = Streams.TestCase


def snapshot(items, unread=()):
    (batch,) = wire.batches(items.items(), unread)
    return pb.Data(sequence=1, begins_snapshot=True, batch=wire.pack(batch))


def test_nothing_is_sent_at_rest_or_before_the_collection_is_complete():
    feed = Feed("c")
    feed.put("a", b"1")
    assert list(feed.messages()) == []
    feed.complete()
    assert len(list(feed.messages())) == 1
    feed.put("a", b"1")
    feed.complete()
    assert list(feed.messages()) == []


def test_the_mirror_is_not_live_while_the_collector_is_stale_or_has_stopped():
    feed, mirror = Feed("c"), Mirror(number)

    def live_after(*changes):
        for change in changes:
            change()
        for message in feed.messages():
            mirror.take(message)
        return mirror.live

    assert live_after(lambda: feed.put("a", b"1"), feed.complete)
    assert [live_after(lambda stale=stale: feed.set_stale(stale)) for stale in (True, False)] == [False, True]
    assert (live_after(feed.clear), mirror.items) == (False, {"a": b"1"})


def test_a_snapshot_keeps_only_what_it_says_it_could_not_read():
    mirror = Mirror(number, {"Pod/a": b"1", "Node/a": b"1"})
    assert mirror.take(snapshot({"Job/a": b"2"}, ["Pod/"]))
    assert mirror.items == {"Pod/a": b"1", "Job/a": b"2"}


@given(st.binary(max_size=40) | st.binary(max_size=40).filter(lambda text: b"}" not in text).map(zlib.compress))
def test_rubbish_replaces_nothing(batch):
    mirror = Mirror(number, {"a": b"1"})
    for data in (pb.Data(begins_snapshot=True, batch=batch), snapshot({"a": b'"text"'})):
        with pytest.raises(NeedsSnapshot):
            mirror.take(data)
    assert (mirror.items, mirror.live) == ({"a": b"1"}, False)


def test_both_ends_hold_to_the_limits(monkeypatch):
    with pytest.raises(HostwardError, match="limit of 4 MiB"):
        wire.unpack(zlib.compress(b" " * 5 * 2**20))
    monkeypatch.setattr(wire, "MOST_ITEMS", 2)
    feed, mirror, items = Feed("c"), Mirror(number, {}), dict.fromkeys("abc", b"1")
    for id_, item in items.items():
        feed.put(id_, item)
    feed.complete()
    assert (feed.too_large, list(feed.messages())) == (True, [])
    with pytest.raises(NeedsSnapshot, match="limit of 2 items"):
        mirror.take(snapshot(items))
    feed.put("c", None)
    assert [mirror.take(each) for each in feed.messages()] == [True]
