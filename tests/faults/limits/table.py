"""Collects every case, and lists the documented figures that have none."""

from tests.faults.limits import agents, dashboard, files, node_state, parts, ports, resources

CASES = [case for module in (files, resources, parts, ports, node_state, agents, dashboard) for case in module.CASES]

_FILES = "It takes over 50,000 open files at each end, which is more than a process may have on many machines."
NOT_TRIED = {
    ("Connections", "50,000"): _FILES,
    ("The southbound port", "50,000"): _FILES,
    ("Agent downloads", "30 minutes"): "It takes half an hour.",
    ("Live pages", "30 s"): "It takes a page that needs over 0.6 s of CPU to make, which depends on the machine.",
    ("`agents upgrade`", "250 MiB"): "The check is a script for root on a host with an installed agent.",
}
