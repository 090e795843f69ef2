import contextlib

import pytest

from hostward.hub.features.access.desks import Desks
from hostward.hub.gateway.protocols import SettingDeferred
from tests.support.waiting import eventually


def queue_up(desks, *hosts):
    for host in hosts:
        with pytest.raises(SettingDeferred), desks.taken_by(host):
            pass


async def test_hosts_are_woken_once_and_in_order_also_after_a_write_that_failed():
    desks, woken = Desks(1), []
    desks.on_turn(woken.append)
    with contextlib.suppress(OSError), desks.taken_by("a"):
        queue_up(desks, "b", "c", "b")
        raise OSError
    assert woken == ["b"]
    with desks.taken_by("b"):
        pass
    assert woken == ["b", "c"]


async def test_hosts_that_do_not_come_when_called_hold_up_no_other():
    desks, woken = Desks(1), []
    desks.on_turn(woken.append)
    with desks.taken_by("a"):
        queue_up(desks, *"bcd")
    await eventually(lambda: woken == [*"bcd"])
