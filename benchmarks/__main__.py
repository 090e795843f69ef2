"""Runs every benchmark, or those named, prints a table and writes build/bench.json.

A missed target is shown, and is not an error. A benchmark that breaks is one, and the others still run.
"""

import contextlib
import dataclasses
import json
import os
import sys
import traceback
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # before grpc is imported, or its fork handlers can crash children
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from benchmarks import (
    clusters,
    fleet,
    fleet_clusters,
    fleet_growth,
    fleet_stampede,
    node_state,
    nodes,
    operating,
    pools,
    southbound,
    starts,
    topology,
    upgrades,
    users,
)

REPORT, LOG = Path("build/bench.json"), Path("build/bench.log")
BENCHMARKS = {
    "help": starts.help_text,
    "hub": starts.warm_hub,
    "nodes": nodes.join_and_memory,
    "southbound": southbound.heartbeats,
    "node-state-delay": node_state.delay,
    "node-state-memory": node_state.memory,
    "node-state-rate": node_state.rate,
    "upgrade": upgrades.three_workers,
    "upgrade-plan": upgrades.planning,
    "users": users.on_a_host,
    "users-hub": users.on_the_hub,
    "pool": pools.filling,
    "network-size": pools.network_size,
    "topology": topology.at_size,
    "cluster": clusters.creation,
    "tunnel": clusters.tunnel,
    "status": operating.at_size,
    "fleet": fleet.at_size,
    "fleet-growth": fleet_growth.at_size,
    "fleet-stampede": fleet_stampede.at_size,
    "fleet-clusters": fleet_clusters.at_size,
}


def main():
    names = sys.argv[1:] or list(BENCHMARKS)
    if not set(names) <= set(BENCHMARKS):
        sys.exit(f"The benchmarks are: {', '.join(BENCHMARKS)}")
    if {"nodes", "upgrade", "users", "cluster", "tunnel"} & set(names) and os.geteuid() != 0:
        sys.exit("The benchmarks run lab hosts, which need root. Run: sudo make bench")
    REPORT.parent.mkdir(exist_ok=True)
    results, broken = [], False
    print(f"{'':44}{'figure':>14}{'baseline':>14}{'ratio':>7}  target", flush=True)
    with LOG.open("w", buffering=1) as log:
        for name in names:
            try:
                with contextlib.redirect_stdout(log):
                    for result in BENCHMARKS[name]():
                        print(_row(result), file=sys.__stdout__, flush=True)
                        results.append({**dataclasses.asdict(result), "met": result.met})
                        REPORT.write_text(json.dumps(results, indent=2) + "\n")
            except Exception:
                traceback.print_exc(file=log)
                print(f"{name:44}FAILED: see {LOG}", flush=True)
                broken = True
    return broken


def _row(result):
    figure, baseline = (f"{value:.2f} {result.unit}" for value in (result.figure, result.baseline))
    verdict = result.rule and f"{result.rule}: {'met' if result.met else 'MISSED'}"
    ratio = f"{result.figure / result.baseline:.2f}" if result.baseline else ""
    return f"{result.name:44}{figure:>14}{baseline if ratio else '':>14}{ratio:>7}  {verdict}"


sys.exit(main())
