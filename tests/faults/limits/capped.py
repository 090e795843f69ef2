"""Runs cases in a separate process, whose memory is capped anew for each run."""

import asyncio
import functools
import os
import tempfile
import traceback
from pathlib import Path

import pytest

from tests.faults.limits.cases import number_in, outcome
from tests.faults.limits.table import CASES
from tests.support.hub_site import site_on
from tests.support.memory import cap_memory

_runner = functools.cache(asyncio.Runner)


def run(numbers, room, hub, **servers):
    """Run these cases concurrently. Return the traceback of each that failed, and None for each that passed."""

    async def attempt(case):
        try:
            async with asyncio.timeout(300), site_on(hub) as site:
                with tempfile.TemporaryDirectory(dir=hub.home) as folder:
                    vars(site).update(servers, folder=Path(folder))
                    await outcome(case.check, site, number_in(case.figure))
        except (Exception, pytest.fail.Exception):
            return traceback.format_exc(limit=-4)
        return None

    async def together():
        return await asyncio.gather(*(attempt(CASES[number]) for number in numbers))

    cap_memory(os.getpid(), room)
    return _runner().run(together())


def take(size, room):
    cap_memory(os.getpid(), room)
    return len(bytearray(size))
