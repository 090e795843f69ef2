"""Tests when the embedded etcd is compacted and defragmented."""

import pytest

from hostward.install.store.etcd_api import Usage
from hostward.install.store.quota import LastRun, Step, next_step


def usage(size, in_use, revision=1, alarmed=False):
    """In MiB, of a quota of 1,000."""
    return Usage(size << 20, in_use << 20, 1000 << 20, revision, alarmed)


FULL = usage(1001, 1001, alarmed=True)


@pytest.mark.parametrize(
    ("now", "last", "compacted", "step"),
    [
        (usage(99, 1), None, 999, Step.NOTHING),
        (usage(400, 201), None, 999, Step.NOTHING),
        (usage(400, 200), None, 999, Step.DEFRAGMENT),
        (usage(400, 200), LastRun(usage(200, 200), 3599), 999, Step.NOTHING),
        (usage(400, 200), LastRun(usage(200, 200), 3600), 999, Step.DEFRAGMENT),
        (usage(800, 800), None, 0, Step.MAKE_ROOM),
        (usage(800, 800), LastRun(usage(200, 200), 1), 1, Step.MAKE_ROOM),
        (usage(810, 810), LastRun(usage(800, 800), 1), 1, Step.NOTHING),
        (usage(810, 810), LastRun(usage(800, 800), 20), 20, Step.COMPACT),
        (usage(810, 700), LastRun(usage(800, 800), 22), 2, Step.MAKE_ROOM),
        (FULL, None, 0, Step.MAKE_ROOM),
        (FULL, LastRun(usage(990, 990), 1), 1, Step.MAKE_ROOM),
        (FULL, LastRun(FULL, 1), 1, Step.NOTHING),
        (usage(1001, 1001, revision=2, alarmed=True), LastRun(FULL, 1), 1, Step.MAKE_ROOM),
        (FULL, LastRun(FULL, 20, defragmented=False), 20, Step.MAKE_ROOM),
    ],
)
def test_room_is_made_when_it_is_needed_and_not_again_until_it_can_help(now, last, compacted, step):
    assert next_step(now, last, compacted) is step
