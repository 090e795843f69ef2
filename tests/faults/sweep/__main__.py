"""Runs the fault sweep: python -m tests.faults.sweep [STAGE...]. It needs root and the lab's packages."""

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

STAGES = {
    stage.__name__: scenario for scenario, stages in SCENARIOS.items() for stage in stages if stage not in SETUP_STAGES
}
TRACES = Path("build/sweep")
RESULTS = TRACES / "results.jsonl"
_GOOD = ("passed", "uncertain", "made again")
_TRIES = 3
"""How often an injection is tried. Writes that are close together may be merged, so a run can miss its point."""
_MOST_NOT_REACHED = 0.03


class Sweep:
    """Hands injections to the worker processes, and collects their results."""

    def __init__(self, options, pool, folder):
        self._options, self._pool = options, pool
        self._common = folder, json.dumps(chart.hubs_rights())
        self._workers = asyncio.Semaphore(options.workers)
        self.points, self.results, self.mutants = {}, collections.defaultdict(collections.Counter), {}
        self.failures, self.flaky_points = 0, set()
        earlier = RESULTS.read_text().splitlines() if options.resume and RESULTS.exists() else []
        self._earlier = {tuple(row[:3]): row[3] for row in map(json.loads, earlier)}
        RESULTS.write_text("".join(f"{line}\n" for line in earlier))

    async def run(self):
        await asyncio.gather(*map(self._sweep_scenario, dict.fromkeys(STAGES[stage] for stage in self._options.stages)))

    async def _run_in_worker(self, *arguments):
        return await asyncio.wrap_future(self._pool.submit(worker.run_scenario, *self._common, *arguments))

    def _save_result(self, stage, injection, result):
        self.results[stage][result] += 1
        with RESULTS.open("a") as file:
            print(json.dumps([stage, *injection, result]), file=file)

    def _fail(self, title, outcome):
        self.failures += 1
        (trace := TRACES / f"{time.strftime('%H%M%S')}-{self.failures}.txt").write_text(
            f"{title}\n{outcome.problem}\n\n{outcome.trace}\n"
        )
        print(f"FAILED {title} ({trace})\n{outcome.problem[:2000]}", flush=True)

    async def _clean_runs(self, scenario):
        """Run a scenario with no fault. Return each stage's record, with the points that all runs share."""
        first, *_ = runs = await asyncio.gather(
            *(self._run_in_worker(scenario, {}, {}) for _ in range(self._options.clean_runs))
        )
        for name, outcome in (each for run in runs for each in run.items()):
            (TRACES / f"clean-{name}.txt").write_text(outcome.trace)
            if outcome.record and first[name].record:
                ours, theirs = outcome.record, first[name].record
                outcome.problem = states.difference(theirs.state + theirs.changes, ours.state + ours.changes)
                self.flaky_points |= {(name, point) for point in ours.points.keys() ^ theirs.points.keys()}
                theirs.points = {
                    point: is_visible for point, is_visible in theirs.points.items() if point in ours.points
                }
            if outcome.problem or not outcome.record:
                return self._fail(f"{name} with no fault", outcome)
        return {name: outcome.record for name, outcome in first.items()}

    async def _sweep_scenario(self, scenario):
        if not (clean := await self._clean_runs(scenario)):
            return
        waiting = {name: self._injections(name, clean[name]) for name in clean if name in self._options.stages}
        mutants = [name for name, mutant in MUTANTS.items() if mutant.stage in waiting and self._options.mutants]
        tries = collections.Counter()

        async def work():
            while any(waiting.values()):
                async with self._workers:
                    injections = {name: each.pop(0) for name, each in waiting.items() if each}
                    outcomes = await self._run_in_worker(scenario, clean, injections) if injections else {}
                for name, outcome in outcomes.items():
                    if outcome.problem:
                        self._fail(f"{name}: {' at '.join(injections.get(name, ['no fault']))}", outcome)
                for name, injection in injections.items():
                    tries[name, injection] += 1
                    if result := _result(outcomes.get(name), tries[name, injection]):
                        self._save_result(name, injection, result)
                    else:
                        other_stage_ended_run = name not in outcomes and bool(injections.keys() & outcomes.keys())
                        if other_stage_ended_run:
                            tries[name, injection] -= 1
                        waiting[name].append(injection)
                if sys.stderr.isatty() or self._options.verbose:
                    print(f"{scenario}: {sum(map(len, waiting.values()))} faults to go", file=sys.stderr)

        await asyncio.gather(
            *(self._try_mutant(name, clean) for name in mutants), *(work() for _ in range(self._options.workers))
        )

    def _injections(self, stage, record):
        """List a stage's injections. An effect that the hub is not told about gets only the crash."""
        options, self.points[stage] = self._options, record.points
        injections = [
            (fault, point)
            for point, is_visible in record.points.items()
            for fault in (FAULTS if is_visible else ["crash"])
        ]
        injections = sorted(
            injection
            for injection in injections
            if injection[0] in options.faults and re.search(options.at, injection[1])
        )
        done = {injection: self._earlier.get((stage, *injection)) for injection in injections}
        self.results[stage].update(result for result in done.values() if result in _GOOD)
        injections = [injection for injection in injections if done[injection] not in _GOOD]
        return _shuffled(injections, stage, options.seed)[: options.sample]

    async def _try_mutant(self, name, clean):
        """Run with a deliberate defect, and fail the sweep unless the defect's injection exposes it."""
        mutant, self.mutants[name] = MUTANTS[name], False
        points, outcome = (
            [point for point in clean[mutant.stage].points if point.startswith(mutant.at)],
            worker.Outcome(),
        )
        for point in points[::-1] * 2:
            async with self._workers:
                outcomes = await self._run_in_worker(
                    STAGES[mutant.stage], clean, {mutant.stage: (mutant.fault, point)}, name
                )
            if mutant.expected_problem in (outcome := list(outcomes.values())[-1]).problem:
                self.mutants[name] = f"{mutant.fault} at {point}"
                print(f"Caught the mutant '{name}': {outcome.problem[:300]}", flush=True)
                return
        self._fail(f"the mutant '{name}' was not caught", outcome)


def _shuffled(injections, stage, seed):
    """Order injections at random, with the kinds of fault alternating and a different kind first in each stage.

    Adding or removing a point does not change the order of the others.
    """
    ranks, kinds = collections.defaultdict(itertools.count), list(FAULTS)
    shuffled = sorted(injections, key=lambda injection: random.Random(f"{seed} {stage} {injection}").random())
    first = list(STAGES).index(stage)
    return sorted(
        shuffled, key=lambda injection: (next(ranks[injection[0]]), (kinds.index(injection[0]) - first) % len(kinds))
    )


def _result(outcome, tries):
    if outcome and outcome.problem:
        return "failed"
    if outcome and outcome.fired:
        if outcome.uncertain:
            return "uncertain"
        return "made again" if outcome.record.made_again else "passed"
    return "not reached" if tries >= _TRIES else None


def _options():
    parser = argparse.ArgumentParser(prog="python -m tests.faults.sweep", description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=f"Of: {', '.join(STAGES)}. Default: all.")
    parser.add_argument("--fault", action="append", dest="faults", choices=FAULTS)
    parser.add_argument("--at", default="", metavar="REGEX", help="Only points whose name has this.")
    parser.add_argument("--sample", type=int, help="Only so many faults a stage.")
    parser.add_argument("--seed", default="0")
    parser.add_argument("--clean-runs", type=int, default=3, help="Clean runs, which must all end alike.")
    parser.add_argument("--workers", type=int, default=6, help="Runs at once. Each has a store of its own.")
    parser.add_argument("--mutants", action=argparse.BooleanOptionalAction, default=True)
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
    for name, how in sweep.mutants.items():
        print(f"Mutant, {name}: {f'caught by {how}' if how else 'NOT CAUGHT'}")
    print(f"{len(sweep.flaky_points)} further points were not in every clean run, and got no fault")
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
        concurrent.futures.ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool,
    ):
        sweep = Sweep(options, pool, folder)
        asyncio.run(sweep.run())
    _report(sweep, time.monotonic() - began)
    return bool(sweep.failures)


if __name__ == "__main__":
    sys.exit(main())
