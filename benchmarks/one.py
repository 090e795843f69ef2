"""Runs the benchmark that is named. Each result is a line of JSON, and all other output goes to standard error."""

import dataclasses
import json
import os
import sys

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # before grpc is imported, or its fork handlers can crash children
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from benchmarks import (
    clusters,
    failover,
    fleet,
    fleet_clusters,
    fleet_growth,
    fleet_stampede,
    network_policy,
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
    "cluster-check": clusters.check,
    "failover": failover.power_cuts,
    "network-policy": network_policy.at_size,
    "tunnel": clusters.tunnel,
    "status": operating.at_size,
    "fleet": fleet.at_size,
    "fleet-growth": fleet_growth.at_size,
    "fleet-stampede": fleet_stampede.at_size,
    "fleet-clusters": fleet_clusters.at_size,
}


if __name__ == "__main__":
    with open(os.dup(1), "w", buffering=1) as results:
        os.dup2(2, 1)
        sys.stdout.reconfigure(line_buffering=True)
        for result in BENCHMARKS[sys.argv[1]]():
            print(json.dumps(dataclasses.asdict(result)), file=results)
