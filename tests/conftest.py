"""Settings for all tests, and the order in which xdist hands test files to its workers."""

import logging
import os

import pytest
from hypothesis import HealthCheck, settings
from xdist.scheduler import LoadFileScheduling

settings.register_profile("seeded", derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
settings.load_profile("seeded")

# As the command does before it imports gRPC, whose fork handlers can crash a child such as the browser's driver.
os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"
# No test may go to the makers' sites for the store's programs. Those that need them name a mirror on loopback.
os.environ.setdefault("HOSTWARD_STORE_MIRROR", "none")
# The workers keep every core busy, and with these an API server needs a quarter less CPU.
os.environ.setdefault("GOGC", "400")
os.environ.setdefault("GOMAXPROCS", "1")
# Each of these runs control planes on lab hosts. Side by side on two cores, they starve each other's etcd.
_HEAVY = (
    "tests/lab/test_real_sites.py",
    "tests/lab/test_provisioned_clusters.py",
    "tests/lab/test_control_plane_removal.py",
    "tests/lab/test_cluster_api.py",
)
# Each of these has a store of its own, which every worker that takes one of its files has to start.
_WITH_OWN_STORE = tuple(f"tests/api/{name}/" for name in ("production", "southbound", "kube", "node_state"))
_SWEEP = "tests/faults/test_sweep.py"
SCHEDULED_PATHS = (*_HEAVY, *_WITH_OWN_STORE, _SWEEP)
"""Every path that is named above. tests/unit/test_tiers.py fails if one of them has been renamed."""


def _is_quick(config):
    """Return whether this run is `make test`, which leaves the extended tests out."""
    return config.option.markexpr.startswith("not extended")


class _GroupScheduling(LoadFileScheduling):
    """Sends each group of test files to a single worker, so that the group shares one lab or store."""

    def _split_scope(self, nodeid):
        if nodeid.startswith(_HEAVY):
            return "heavy"
        if _is_quick(self.config) and nodeid.startswith("tests/lab/"):
            return "shared lab"  # the few quick tests are not worth starting a second one
        return next(filter(nodeid.startswith, _WITH_OWN_STORE), None) or super()._split_scope(nodeid)


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_make_scheduler(config, log):
    return _GroupScheduling(config, log)


def pytest_collection_modifyitems(items):
    """Sort the longest groups first, so that all workers finish at about the same time."""
    order = (*_HEAVY, "tests/lab/", *_WITH_OWN_STORE, _SWEEP, "tests/api/", "tests/unit/", "")
    items.sort(key=lambda item: order.index(max(filter(item.nodeid.startswith, order), key=len)))


@pytest.fixture(autouse=True)
def _restore_logging():
    """Undo the logging set-up of a command that ran in this process, since tests run in no fixed order."""
    root, own = logging.getLogger(), logging.getLogger("hostward")
    levels, handlers, disabled = (root.level, own.level), root.handlers[:], root.manager.disable
    yield
    root.setLevel(levels[0])
    own.setLevel(levels[1])
    root.handlers[:] = handlers
    logging.disable(disabled)
