"""Tests how the agent stores and applies its settings, and which state folders it opens."""

import asyncio
import base64
import json

import pytest

from hostward.agent.host_info import HostInfoApplier
from hostward.agent.settings import Settings
from hostward.agent.state import StateDir
from hostward.base.errors import HostwardError
from hostward.base.supervise import running
from hostward.wire import link_pb2 as pb
from tests.support.waiting import eventually

DOCUMENT = b'{"name":"h","labels":{}}'


def settings_of(state, reports):
    return Settings(state.settings, {"host": HostInfoApplier(state.host_file)}, reports.append, 0.02)


async def test_a_setting_is_applied_from_disk_with_no_hub(harness):
    state, reports = harness.state, []
    settings_of(state, reports).accept(pb.Setting(name="host", revision="1", document=DOCUMENT))
    restarted = settings_of(state, reports)
    async with running(restarted.run()):
        await eventually(state.host_file.exists)
        restarted.accept(pb.Setting(name="host", revision="1"))
        state.host_file.write_text("edited by hand")
        await eventually(lambda: state.host_file.read_bytes() == DOCUMENT)
    assert reports == restarted.reports() == [pb.SettingReport(name="host", revision="1")]


async def test_a_bad_document_is_reported_and_changes_nothing(harness):
    reports = []
    settings = settings_of(harness.state, reports)
    for revision, document in (("1", DOCUMENT), ("2", DOCUMENT[:-3])):
        settings.accept(pb.Setting(name="host", revision=revision, document=document))
        await settings.apply_all()
    assert [(report.revision, bool(report.error)) for report in reports] == [("1", False), ("1", True)]
    assert base64.b64decode(json.loads((harness.state.settings / "host.json").read_bytes())["document"]) == DOCUMENT
    assert harness.state.host_file.read_bytes() == DOCUMENT


async def test_an_applier_that_is_due_for_as_long_as_it_fails_is_not_run_without_a_pause(harness):
    class Failing:
        attempts = 0

        async def apply(self, unsaved):
            self.attempts += 1
            await asyncio.sleep(0)
            raise HostwardError("It has no address yet.")

        def is_due(self):
            return True

    applier = Failing()
    async with running(Settings(harness.state.settings, {"failing": applier}, lambda _: None).run()):
        for _ in range(100):
            await asyncio.sleep(0)
    assert applier.attempts == 1


def test_an_unknown_setting_is_reported_and_not_stored(harness):
    reports = []
    settings_of(harness.state, reports).accept(pb.Setting(name="../key", revision="1", document=b"x"))
    assert [report.error_code for report in reports] == [pb.SettingReport.UNKNOWN_SETTING]
    assert not list(harness.state.path.rglob("*key*"))


def test_a_state_folder_of_a_newer_agent_is_refused(harness):
    (harness.state.path / "format").write_text("2\n")
    with pytest.raises(HostwardError, match="has format 2"):
        harness.state.prepare()


def test_a_folder_with_other_peoples_files_is_not_taken_for_a_state_folder(tmp_path):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "tasks/main.yml").touch()
    with pytest.raises(HostwardError, match="not an agent's"):
        StateDir(tmp_path).prepare()
