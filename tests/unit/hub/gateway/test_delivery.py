"""The memory that a setting takes while it waits to be sent."""

import gc
import weakref
from types import SimpleNamespace
from unittest import mock

from hostward.base.errors import HostwardError
from hostward.hub.gateway.delivery import Delivery
from hostward.hub.gateway.session import HostSession
from hostward.wire import link_pb2 as pb
from tests.support import objects


class Failure(HostwardError):
    pass


async def test_a_setting_that_must_wait_is_freed_without_the_collector():
    """A hub collects seldom, and the failure's frames hold the whole document."""

    async def fail(_):
        raise Failure

    channel = SimpleNamespace(document=lambda _: b"a", before_sending=fail, record=mock.AsyncMock())
    source, tasks = SimpleNamespace(name="a", open=lambda _: channel), SimpleNamespace(pending=lambda _: [])
    session = HostSession(objects.host(), pb.Proof(), "", mock.AsyncMock(), ["a"])
    gc.disable()
    try:
        try:
            await Delivery(tasks, tasks, [source]).bring_up_to_date(session)
        except Failure as failure:
            left = weakref.ref(failure)
        assert left() is None
    finally:
        gc.enable()
