"""Every kind has a policy and well-formed reasons, and the CLI loads the same policies as the hub."""

import importlib
import re
import subprocess
import sys
from unittest.mock import MagicMock

import pytest

from hostward.api import crds
from hostward.api.holds import HoldReason
from hostward.base.errors import HostwardError
from hostward.hub.features import FEATURES
from hostward.hub.policies import load_policies
from tests.support.commands import parses
from tests.support.policies import POLICIES

REASON_ENUMS = [HoldReason, *(kind.REASONS for kind in crds.KINDS if kind.REASONS)]


class Registered(Exception):
    """Stops a feature's setup once it has registered its policies."""


@pytest.mark.parametrize("feature", FEATURES)
def test_a_feature_registers_with_the_hub_the_policies_that_the_cli_loads(feature):
    manager = MagicMock()
    manager.add_policies.side_effect = Registered
    with pytest.raises(Registered):
        importlib.import_module(f"hostward.hub.features.{feature}.setup").setup(manager)
    assert (
        manager.add_policies.call_args.args
        == importlib.import_module(f"hostward.hub.features.{feature}.policy").POLICIES
    )


def test_a_kind_must_have_exactly_one_policy():
    with pytest.raises(HostwardError, match="ClusterCheck"):
        load_policies(name for name in FEATURES if name != "checks")
    with pytest.raises(HostwardError, match="ClusterCheck"):
        load_policies([*FEATURES, "checks"])


def test_loading_the_policies_imports_no_controller_or_server():
    program = "import sys, tests.support.policies; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "hostward.hub.features.access.policy" in loaded
    assert {"grpc", "aiohttp.web", "hostward.kube.controller", "hostward.hub.manager"}.intersection(loaded) == set()


def test_each_kind_has_a_noun_of_its_own_and_each_diagnosed_kind_has_reasons():
    assert len({kind.noun() for kind in crds.KINDS}) == len(crds.KINDS)
    assert [kind for kind in POLICIES.diagnosis if kind.REASONS is None] == []


@pytest.mark.parametrize("reasons", REASON_ENUMS)
def test_each_reason_is_well_formed_and_suggests_commands_that_exist(reasons):
    assert len(reasons.__members__) == len(reasons), "two members have one text"
    for reason in reasons:
        assert re.fullmatch("[A-Z][A-Za-z]+", reason)
        assert reason.details.meaning.endswith("."), reason
        assert all(re.fullmatch("[A-Za-z]+=(True|False)", each) for each in reason.details.conditions), reason
        values = dict.fromkeys(("name", "team", "host", "pool", "cluster", "node", "capability"), "x")
        for command in reason.details.commands:
            assert parses(f"hostward {command.words.format(**values)}"), command
