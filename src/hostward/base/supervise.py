"""Runs coroutines side by side, so that none fails unseen and none outlives its owner."""

import asyncio
import contextlib
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Iterable, Iterator
from typing import Any, TypeVar

T = TypeVar("T")
Job = Coroutine[Any, Any, Any]


async def cancel(*tasks: asyncio.Future[Any]) -> None:
    """Cancel tasks and wait until they have ended."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)


async def until_first(*jobs: Job | asyncio.Future[Any]) -> None:
    """Run jobs until one ends, then stop the others. Raises what that one raised."""
    tasks = [asyncio.ensure_future(job) for job in jobs]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()
    finally:
        await cancel(*tasks)


async def for_each_concurrently(work: Callable[[T], Awaitable[object]], items: Iterable[T], most: int = 16) -> None:
    """Work on each item, `most` at a time. The first failure stops the rest, and is raised."""
    shared = iter(items)

    async def worker() -> None:
        for item in shared:
            await work(item)

    tasks = [asyncio.create_task(worker()) for _ in range(most)]
    try:
        await asyncio.gather(*tasks)
    finally:
        await cancel(*tasks)


@contextlib.asynccontextmanager
async def running(*jobs: Job) -> AsyncIterator[None]:
    """Run jobs in the background of a block. A job that fails interrupts the block with its own exception."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(job) for job in jobs]
            yield
            for task in tasks:
                task.cancel()
    except BaseExceptionGroup as errors:
        raise errors.exceptions[0] from errors.exceptions[0].__cause__


def _stop_signals() -> list[signal.Signals]:
    """List the signals that ask the process to stop. Under nohup, SIGHUP is not one."""
    hears_hangup = signal.getsignal(signal.SIGHUP) != signal.SIG_IGN
    return [signal.SIGINT, signal.SIGTERM, *([signal.SIGHUP] if hears_hangup else [])]


@contextlib.contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Take any request to stop as Ctrl-C, so that the block cleans up after itself. Only for the main thread."""
    before = {number: signal.signal(number, signal.default_int_handler) for number in _stop_signals()}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def stop_signal() -> None:
    """Return when the process is asked to stop. Later signals are ignored, so that shutting down can finish."""
    asked = asyncio.Event()
    for number in _stop_signals():
        asyncio.get_running_loop().add_signal_handler(number, asked.set)
    await asked.wait()


async def wait_for_event(event: asyncio.Event, timeout: float | None) -> None:
    """Wait until the event is set or the time is up, and clear it."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            await event.wait()
    event.clear()
