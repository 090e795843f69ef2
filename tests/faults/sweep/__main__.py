"""python -m tests.faults.sweep [STAGE...]: needs root, and the lab's packages."""

import argparse
import asyncio
import collections
import concurrent.futures
import itertools
import json
import multiprocessing
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from tests.faults.sweep import states, worker
from tests.faults.sweep.faults import FAULTS
from tests.faults.sweep.mutants import MUTANTS
from tests.faults.sweep.scenarios import SCENARIOS, SETUP_STAGES
from tests.support import chart

STAGES = {stage.__name__: story for story, stages in SCENARIOS.items() for stage in stages if stage not in SETUP_STAGES}
TRACES = Path("build/sweep")
RESULTS = TRACES / "results.jsonl"
_GOOD = ("passed", "uncertain", "made again")
_TRIES = 3
"""Writes that follow each other closely are sometimes made as one, so a run may not come to its point."""
_MOST_NOT_REACHED = 0.03


class Sweep:
    def __init__(self, options, pool, folder):
        self._options, self._pool = options, pool
        self._common = folder, json.dumps(chart.hubs_rights())
        self._lanes = asyncio.Semaphore(options.lanes)
        self.points, self.results, self.plants = {}, collections.defaultdict(collections.Counter), {}
        self.failures, self.unsteady = 0, set()
        earlier = RESULTS.read_text().splitlines() if options.resume and RESULTS.exists() else []
        self._earlier = {tuple(row[:3]): row[3] for row in map(json.loads, earlier)}
        RESULTS.write_text("".join(f"{line}\n" for line in earlier))

    async def run(self):
        await asyncio.gather(*map(self._story, dict.fromkeys(STAGES[stage] for stage in self._options.stages)))

    async def _play(self, *arguments):
        return await asyncio.wrap_future(self._pool.submit(worker.run_scenario, *self._common, *arguments))

    def _keep(self, stage, aim, result):
        self.results[stage][result] += 1
        with RESULTS.open("a") as file:
            print(json.dumps([stage, *aim, result]), file=file)

    def _fail(self, title, outcome):
        self.failures += 1
        (trace := TRACES / f"{time.strftime('%H%M%S')}-{self.failures}.txt").write_text(
            f"{title}\n{outcome.problem}\n\n{outcome.trace}\n"
        )
        print(f"FAILED {title} ({trace})\n{outcome.problem[:2000]}", flush=True)

    async def _survey(self, story):
        """The Record of each stage, with the points that all clean runs have."""
        first, *_ = runs = await asyncio.gather(*(self._play(story, {}, {}) for _ in range(self._options.surveys)))
        for name, outcome in (each for run in runs for each in run.items()):
            (TRACES / f"clean-{name}.txt").write_text(outcome.trace)
            if outcome.record and first[name].record:
                ours, theirs = outcome.record, first[name].record
                outcome.problem = states.difference(theirs.state + theirs.deeds, ours.state + ours.deeds)
                self.unsteady |= {(name, point) for point in ours.points.keys() ^ theirs.points.keys()}
                theirs.points = {point: told for point, told in theirs.points.items() if point in ours.points}
            if outcome.problem or not outcome.record:
                return self._fail(f"{name} with no fault", outcome)
        return {name: outcome.record for name, outcome in first.items()}

    async def _story(self, story):
        if not (clean := await self._survey(story)):
            return
        waiting = {name: self._aims(name, clean[name]) for name in clean if name in self._options.stages}
        plants = [name for name, plant in MUTANTS.items() if plant.stage in waiting and self._options.plants]
        tries = collections.Counter()

        async def work():
            while any(waiting.values()):
                async with self._lanes:
                    aims = {name: each.pop(0) for name, each in waiting.items() if each}
                    outcomes = await self._play(story, clean, aims) if aims else {}
                for name, outcome in outcomes.items():
                    if outcome.problem:
                        self._fail(f"{name}: {' at '.join(aims.get(name, ['no fault']))}", outcome)
                for name, aim in aims.items():
                    tries[name, aim] += 1
                    if result := _result(outcomes.get(name), tries[name, aim]):
                        self._keep(name, aim, result)
                    else:
                        tries[name, aim] -= name not in outcomes and aims.keys() & outcomes.keys() != set()
                        waiting[name].append(aim)
                if sys.stderr.isatty() or self._options.verbose:
                    print(f"{story}: {sum(map(len, waiting.values()))} faults to go", file=sys.stderr)

        await asyncio.gather(
            *(self._plant(name, clean) for name in plants), *(work() for _ in range(self._options.lanes))
        )

    def _aims(self, stage, record):
        """What the hub cannot tell from its neighbour, an effect of which it hears nothing, gets only the crash."""
        options, self.points[stage] = self._options, record.points
        aims = [(fault, point) for point, told in record.points.items() for fault in (FAULTS if told else ["crash"])]
        aims = sorted(aim for aim in aims if aim[0] in options.faults and re.search(options.at, aim[1]))
        done = {aim: self._earlier.get((stage, *aim)) for aim in aims}
        self.results[stage].update(result for result in done.values() if result in _GOOD)
        aims = [aim for aim in aims if done[aim] not in _GOOD]
        return _shuffled(aims, stage, options.seed)[: options.sample]

    async def _plant(self, name, clean):
        plant, self.plants[name] = MUTANTS[name], False
        points, outcome = [point for point in clean[plant.stage].points if point.startswith(plant.at)], worker.Outcome()
        for point in points[::-1] * 2:
            async with self._lanes:
                outcomes = await self._play(STAGES[plant.stage], clean, {plant.stage: (plant.fault, point)}, name)
            if plant.shows_as in (outcome := list(outcomes.values())[-1]).problem:
                self.plants[name] = f"{plant.fault} at {point}"
                print(f"Caught the planted defect '{name}': {outcome.problem[:300]}", flush=True)
                return
        self._fail(f"the planted defect '{name}' was not caught", outcome)


def _shuffled(aims, stage, seed):
    """The kinds of fault take turns, from another one in each stage. A point more or less moves no other."""
    turns, kinds = collections.defaultdict(itertools.count), list(FAULTS)
    by_chance = sorted(aims, key=lambda aim: random.Random(f"{seed} {stage} {aim}").random())
    first = list(STAGES).index(stage)
    return sorted(by_chance, key=lambda aim: (next(turns[aim[0]]), (kinds.index(aim[0]) - first) % len(kinds)))


def _result(outcome, tries):
    if outcome and outcome.problem:
        return "failed"
    if outcome and outcome.fired:
        return "uncertain" if outcome.uncertain else "made again" if outcome.record.made_again else "passed"
    return "not reached" if tries >= _TRIES else None


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.sweep", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"Of: {', '.join(STAGES)}. Default: all.")
    parser.add_argument("--fault", action="append", dest="faults", choices=FAULTS)
    parser.add_argument("--at", default="", metavar="REGEX", help="Only points whose name has this.")
    parser.add_argument("--sample", type=int, help="Only so many faults a stage.")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--surveys", type=int, default=3, help="Clean runs, which must all end alike.")
    parser.add_argument("--lanes", type=int, default=6, help="Runs at once. Each has a store of its own.")
    parser.add_argument("--plants", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("-v", "--verbose", action="store_true", help="Show progress also with no terminal.")
    parser.add_argument("--resume", action="store_true", help="Leave out the faults that the last run survived.")
    options = parser.parse_args()
    if unknown := set(options.stages) - STAGES.keys():
        parser.error(f"there is no stage {min(unknown)}")
    options.stages, options.faults = options.stages or list(STAGES), options.faults or list(FAULTS)
    return options


def _report(sweep, seconds):
    results = (*_GOOD, "not reached", "failed")
    rows = {}
    for stage in (stage for stage in STAGES if stage in sweep.points):
        effects = sum(": " in point for point in sweep.points[stage])
        rows[stage] = [len(sweep.points[stage]) - effects, effects, *(sweep.results[stage][each] for each in results)]
    rows["all"] = [sum(column) for column in zip(*rows.values(), strict=True)]
    for name, cells in {"stage": ("writes", "effects", *results), **rows}.items():
        print(f"{name:22}", *(f"{cell:>11}" for cell in cells))
    for name, how in sweep.plants.items():
        print(f"Planted, {name}: {f'caught by {how}' if how else 'NOT CAUGHT'}")
    print(f"{len(sweep.unsteady)} further points were not in every clean run, and got no fault")
    tried = sum(sweep.results.values(), collections.Counter())
    if tried["not reached"] > max(1, _MOST_NOT_REACHED * tried.total()):
        sweep.failures += 1
        print(f"FAILED: over {_MOST_NOT_REACHED:.0%} of the faults did not fire")
    print(f"{sweep.failures} failures in {seconds:.0f} s")


def main():
    options, began = _options(), time.monotonic()
    TRACES.mkdir(parents=True, exist_ok=True)
    with (
        tempfile.TemporaryDirectory(prefix="sweep-", dir="/dev/shm", ignore_cleanup_errors=True) as folder,
        concurrent.futures.ProcessPoolExecutor(options.lanes, multiprocessing.get_context("spawn")) as pool,
    ):
        sweep = Sweep(options, pool, folder)
        asyncio.run(sweep.run())
    _report(sweep, time.monotonic() - began)
    return bool(sweep.failures)


if __name__ == "__main__":
    sys.exit(main())
