"""Provides a lab of one host, for tests that may ruin it. A test module loads this with `pytest_plugins`.

PYTEST_DONT_REWRITE, since those modules have imported it by the time pytest loads it.
"""

import collections
import os
import re

import pytest

from hostward.lab import prerequisites
from tests.support.forked import run_forked
from tests.support.lab import running_lab
from tests.support.lab_site import Site, condition, until

OLD, NEW = "v1.33.4", "v1.34.3"
UPGRADE = ("upgrade", "start", NEW, "--name", "u", "--notice-period", "0s", "--allow-downtime", "--no-wait")
READY_TIMEOUT = 600


@pytest.fixture
def alone(tmp_path):
    """Start a lab, and provide its `Site` and its host."""
    if reason := prerequisites.obstacle() if os.geteuid() == 0 else "lab hosts need root":
        pytest.skip(reason)
    with running_lab(hosts=1, runner=run_forked) as lab:
        site = Site(lab, tmp_path)
        yield site, site.shared_host("host-1")
        for title, text in lab.logs().items():
            print(title, text, sep="\n")


def ready(site, kind, name):
    return condition(site.lab.hub_get(kind, name))


def becomes_ready(site, kind, name):
    def check():
        found = ready(site, kind, name)
        if re.search("Failed|Failure|Uncertain|TimedOut", found["reason"]):
            pytest.fail(found["message"])
        assert found["status"] == "True", found
        return True

    until(check, READY_TIMEOUT)


def assert_each_step_ran_once(site, host, *actions):
    """Assert that the hub has one task for each action, and that the host began each of their steps once."""
    begun = collections.defaultdict(list)
    for task, number in re.findall(r"Task \S+/(\S+)/\S+, step (\d+) of", host.journal(lines=5000)):
        if not task.startswith("check-"):  # the hub deletes a check's tasks once it has their results
            begun[task].append(int(number))
    tasks = site.lab.hub_get("hosttasks", "-A")["items"]
    assert sorted((task["spec"]["action"], task["status"]["phase"]) for task in tasks) == sorted(
        (action, "Succeeded") for action in actions
    )
    assert begun == {task["metadata"]["name"]: list(range(1, task["status"]["stepCount"] + 1)) for task in tasks}
