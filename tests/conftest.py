import logging
import os

import pytest
from hypothesis import HealthCheck, settings
from xdist.scheduler import LoadFileScheduling

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# The workers keep every core busy, and with these an API server needs a quarter less CPU.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")
# Each of these runs control planes on lab hosts. Side by side on two cores, they starve each other's etcd.
_HEAVY = tuple(
    f"tests/lab/test_{name}.py"
    for name in (
        "demo",
        "upgrades_control_plane",
        "control_plane_removal",
        "cluster_api_move",
        "cluster_api",
        "own_clusters",
    )
)
_FOLDERS = ("tests/lab/", "tests/api/", "tests/unit/")


class _HeavyOnesInTurn(LoadFileScheduling):
    def _split_scope(self, nodeid):
        return "heavy" if nodeid.startswith(_HEAVY) else super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _HeavyOnesInTurn(config, log)


def pytest_collection_modifyitems(items):
    """Workers take files in this order. With the short ones last, they all end at about the same time."""
    order = (*_HEAVY, *_FOLDERS, "")
    items.sort(key=lambda item: next(place for place, start in enumerate(order) if item.nodeid.startswith(start)))


@pytest.fixture(autouse=True)
def _logging_as_it_was():
    """Commands that run in this process set logging up for good, and test files run in no fixed order."""
    root, own = logging.getLogger(), logging.getLogger("hostward")
    levels, handlers, disabled = (root.level, own.level), root.handlers[:], root.manager.disable
    yield
    root.setLevel(levels[0])
    own.setLevel(levels[1])
    root.handlers[:] = handlers
    logging.disable(disabled)
