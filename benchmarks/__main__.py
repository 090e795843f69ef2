"""Runs every benchmark, or those named, prints a table and writes build/bench.json.

A missed target is shown, and is not an error. A benchmark that breaks is one, and the others still run. Each has a
process of its own, since gRPC would call back on the closed event loops of those before it.
"""

import dataclasses
import json
import os
import subprocess
import sys
from pathlib import Path

from benchmarks.measuring import Result
from benchmarks.one import BENCHMARKS

REPORT, LOG = Path("build/bench.json"), Path("build/bench.log")


def main():
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    need_root = {"nodes", "upgrade", "users", "cluster", "cluster-check", "failover", "network-policy", "tunnel"}
    if need_root & set(names) and os.geteuid() != 0:
        sys.exit("The benchmarks run lab hosts, which need root. Run: sudo make bench")
    REPORT.parent.mkdir(exist_ok=True)
    results, broken = [], False
    print(f"{'':44}{'figure':>14}{'baseline':>14}{'ratio':>7}  target", flush=True)
    with LOG.open("w") as log:
        for name in names:
            command = [sys.executable, "-m", "benchmarks.one", name]
            with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as one:
                for result in (Result(**json.loads(line)) for line in one.stdout):
                    print(_row(result), flush=True)
                    results.append({**dataclasses.asdict(result), "met": result.met})
                    REPORT.write_text(json.dumps(results, indent=2) + "\n")
            if one.returncode:
                print(f"{name:44}FAILED: see {LOG}", flush=True)
                broken = True
    return broken


def _row(result):
    figure, baseline = (f"{value:.2f} {result.unit}" for value in (result.figure, result.baseline))
    verdict = result.rule and f"{result.rule}: {'met' if result.met else 'MISSED'}"
    ratio = f"{result.figure / result.baseline:.2f}" if result.baseline else ""
    return f"{result.name:44}{figure:>14}{baseline if ratio else '':>14}{ratio:>7}  {verdict}"


sys.exit(main())
