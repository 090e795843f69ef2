"""Defines test cases for the limits. Each names a row and a figure of docs/reference/limits.md, and uses that size."""

import asyncio
import contextlib
import re
import time
from collections.abc import Callable
from dataclasses import dataclass

import pytest

from hostward.base.errors import HostwardError
from tests.support.memory import MIB

_UNITS = {"KiB": 2**10, "MiB": 2**20, "GiB": 2**30, "minutes": 60, "h": 3600, "hours": 3600, "d": 86400}


class Refusal(HostwardError):
    """A refusal that arrived as output or as an HTTP answer, raised so that `Table.refuses` can match it."""


@dataclass(frozen=True)
class Case:
    """One check of one documented limit."""

    row: str
    """The beginning of the row's first cell."""
    figure: str
    name: str
    check: Callable
    """Is called with a Site and the figure as a number."""
    room: int = 256 * MIB
    """How much more memory each process may take."""
    also: tuple[str, ...] = ()
    """Other figures of the row that the case also covers."""
    only_waits: bool = False


def number_in(figure):
    digits, unit = re.search(r"(\d[\d,]*) ?([A-Za-z]*)", figure).groups()
    return int(digits.replace(",", "")) * _UNITS.get(unit, 1)


async def outcome(function, *arguments):
    found = function(*arguments)
    return await found if asyncio.iscoroutine(found) else found


class Table(list):
    """A list of cases. Each method returns a decorator that adds a function of a Site and a size."""

    def checks(self, row, figure, name="", **more):
        def add(check):
            self.append(Case(row, figure, name or check.__name__, check, **more))
            return check

        return add

    def refuses(self, row, figure, says, name="", *, edge=True, then=None, step=1, **more):
        """Check that one `step` past the limit is refused with a message that matches `says`.

        With `edge`, the limit itself must be accepted, or be refused by a later check whose message matches `then`.
        """

        def add(attempt):
            async def check(site, most):
                with pytest.raises(HostwardError, match=says):
                    await outcome(attempt, site, most + step)
                if edge:
                    with pytest.raises(HostwardError, match=then) if then else contextlib.nullcontext():
                        await outcome(attempt, site, most)

            self.checks(row, figure, name or attempt.__name__, **more)(check)
            return attempt

        return add

    def keeps(self, row, figure, name="", **more):
        """Check that of one item too many, only the limit is kept. The function returns how many were kept."""

        def add(count):
            async def check(site, most):
                kept = await outcome(count, site, most + 1)
                assert kept == most, f"{kept} were kept"

            self.checks(row, figure, name or count.__name__, **more)(check)
            return count

        return add

    def ends(self, row, figure, name="", late=15):
        """Check a time-out. The function returns once the other end has given up."""

        def add(wait):
            async def check(site, seconds):
                began = time.monotonic()
                await asyncio.wait_for(wait(site, seconds), seconds + late)
                assert time.monotonic() - began > 0.85 * seconds, f"it took {time.monotonic() - began:.0f} s"

            self.checks(row, figure, name or wait.__name__, only_waits=True)(check)
            return wait

        return add


async def command(site, *words, **options):
    done = await site.cli(*words, **options)
    if done.code:
        raise Refusal(done.error(done.code))
    return done.out


def file_with(site, data, name="input"):
    path = site.folder / name
    path.write_bytes(data if isinstance(data, bytes) else data.encode())
    return path


def padded(text, size):
    """Pad YAML or shell text to `size` bytes with comments."""
    room = size - len(text)
    return text + (("#" * 79 + "\n") * (room // 80 + 1))[:room]


def names(count, start="n"):
    return [f"{start}{number}" for number in range(count)]
