"""An enforcer that the hub no longer configures still follows the agent through its upgrades."""

import sys

import msgspec
import pytest

from hostward.agent import programs
from hostward.agent.pod_network import enforcer_applier, enforcer_service
from hostward.base.errors import HostwardError
from hostward.wire.network_policy import Document

RANGE = "10.244.3.0/24"
LET_GO = Document(1, left_to_clean_up=True)


@pytest.fixture
def unit(monkeypatch, tmp_path):
    assert enforcer_applier._UNIT_FILE == enforcer_service.UNIT_FILE
    monkeypatch.setattr(enforcer_applier, "_UNIT_FILE", tmp_path / "unit")
    monkeypatch.setattr(enforcer_service, "UNIT_FILE", tmp_path / "unit")
    monkeypatch.setattr(enforcer_service, "_ENABLED", tmp_path / "enabled")
    monkeypatch.setattr(enforcer_service, "_RESTART_DUE", tmp_path / "restart-due")
    return tmp_path / "unit"


@pytest.fixture
def verbs(monkeypatch):
    """The verbs that systemctl was called with."""
    called = []
    for name in "run", "try_run":
        monkeypatch.setattr(programs, name, lambda program, verb, *rest: called.append(verb))
    return called


async def apply(document):
    applier = enforcer_applier.EnforcerApplier()
    if document:
        applier.take(msgspec.json.encode(document))
    assert await applier.apply("") is None


@pytest.mark.parametrize("document", [LET_GO, None])
@pytest.mark.parametrize(("enabled", "verb"), [(True, "restart"), (False, "try-restart")])
async def test_a_unit_of_an_earlier_build_is_pointed_at_this_agent_once(unit, verbs, document, enabled, verb):
    unit.write_text(enforcer_service.unit_text("/opt/hostward/earlier/python", RANGE))
    if enabled:
        enforcer_service._ENABLED.touch()
    for _ in range(2):
        await apply(document)
    assert unit.read_text() == enforcer_service.unit_text(sys.executable, RANGE)
    assert verbs == ["daemon-reload", verb]


async def test_a_host_with_no_enforcer_gets_none(unit, verbs):
    await apply(LET_GO)
    assert (unit.exists(), verbs) == (False, [])


async def test_a_rewrite_that_was_interrupted_is_finished(unit, verbs, monkeypatch):
    def fail(*command):
        raise HostwardError("systemd does not answer")

    unit.write_text(enforcer_service.unit_text("/opt/hostward/earlier/python", RANGE))
    with monkeypatch.context() as patch:
        patch.setattr(programs, "run", fail)
        with pytest.raises(HostwardError):
            await apply(LET_GO)
    await apply(LET_GO)
    assert verbs == ["daemon-reload", "try-restart"]
