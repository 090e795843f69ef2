"""Follows resources until each is done or has failed, and prints a line for each change on the way."""

import asyncio
import contextlib
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, TypeVar

from hostward.api.meta import Key, Resource, find_condition
from hostward.api.names import SYSTEM_NAMESPACE, is_paused
from hostward.base.clock import format_duration, now
from hostward.base.errors import HostwardError, PartialError
from hostward.base.supervise import running, wait_for_event
from hostward.cli import output
from hostward.cli.store import Store
from hostward.hub.diagnosis.leader_status import leaderless
from hostward.kube.informer import Informer
from hostward.kube.lease import Lease

T = TypeVar("T", bound=Resource)


@dataclass(frozen=True)
class Waiting:
    """The work goes on. `text` is shown as progress."""

    text: str = ""


@dataclass(frozen=True)
class Done:
    """The work has succeeded."""

    text: str = ""


@dataclass(frozen=True)
class Failed:
    """The work has failed, for the reason in `text`."""

    text: str


Verdict = Waiting | Done | Failed


async def follow(
    store: Store, cls: type[T], names: Collection[str], judge: Callable[[str, T | None], Verdict], seconds: float
) -> None:
    """Wait until `judge` calls each named resource done, and raise if one fails or the time runs out."""
    only = f"metadata.name={next(iter(names))}" if len(names) == 1 else ""
    informer, changed = Informer(store.client, cls, namespace=store.scope(cls), fields=only), asyncio.Event()
    informer.subscribe(lambda old, new: changed.set())
    verdicts: dict[str, Verdict] = dict.fromkeys(names, Waiting())
    deadline = asyncio.get_running_loop().time() + seconds

    def still_open() -> list[str]:
        return [name for name, verdict in verdicts.items() if isinstance(verdict, Waiting)]

    async with running(informer.run()):
        while still_open() and (left := deadline - asyncio.get_running_loop().time()) > 0:
            await wait_for_event(changed, min(left, 1 if informer.synced else 0.05))
            if not informer.synced:
                continue
            for name in still_open():
                seen = informer.get(name, store.scope(cls))
                verdict = judge(name, seen)
                if seen is None or isinstance(verdict, Done):
                    store.client.saw_finished(cls, Key(store.scope(cls), name))
                else:
                    store.client.saw_unfinished(seen)
                if verdict != verdicts[name] and verdict.text:
                    _show(name, verdict)
                verdicts[name] = verdict

    done = [name for name, verdict in verdicts.items() if isinstance(verdict, Done)]
    failed = [name for name, verdict in verdicts.items() if isinstance(verdict, Failed)]
    problems = [f"Failed: {', '.join(failed)}."] if failed else []
    if late := still_open():
        cause = informer.error or (verdicts[late[0]].text.partition("\n")[0] if len(late) == 1 else "")
        cause = cause or " ".join(await _why_no_progress(store))
        problems.append(f"Not done after {format_duration(seconds)}, and still under way: {', '.join(late)}. {cause}")
    if problems:
        store.client.gave_up = True
        raise (PartialError if done else HostwardError)(" ".join(problems))


async def _why_no_progress(store: Store) -> list[str]:
    """Say so if no hub leads. The store takes requests all the same, and nothing then acts on them."""
    with contextlib.suppress(HostwardError, TimeoutError):
        async with asyncio.timeout(3):
            return leaderless(await store.client.list(Lease, SYSTEM_NAMESPACE), now())
    return []


def _show(name: str, verdict: Verdict) -> None:
    if isinstance(verdict, Done):
        output.say(verdict.text)
    else:
        output.note(f"{name}: {verdict.text}")


async def until_ready(
    store: Store, cls: type[Resource], name: str, seconds: float, passing: Collection[str], *, quiet: bool
) -> None:
    """Wait until the hub reports the resource's present generation Ready. A reason not in `passing` is a failure."""

    def judge(_: str, seen: Any) -> Verdict:
        if seen is None:
            return Failed("It has been deleted.")
        if getattr(seen, "paused", is_paused(seen)):
            return Failed("It is paused, and goes on once that ends.")
        ready = find_condition(seen.status.conditions, "Ready")
        if ready is None or seen.status.observed_generation != seen.metadata.generation:
            return Waiting()
        progress = "" if quiet else ready.message
        if ready.reason in passing:
            return Waiting(progress)
        return Done(progress) if ready.status == "True" else Failed(ready.message)

    await follow(store, cls, [name], judge, seconds)
