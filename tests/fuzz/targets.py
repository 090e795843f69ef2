"""The parsers that are fuzzed. Each takes bytes, and may refuse them only with the errors that its callers expect."""

import base64
import gzip
import hashlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path

import msgspec
from google.protobuf.message import DecodeError

from hostward.agent.access import desired
from hostward.api.agents import AgentMoveSpec
from hostward.api.restores import RestoreOptions
from hostward.api.selectors import parse_selector
from hostward.api.tasks import Action
from hostward.base.clock import go_duration, parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.files import decode_text
from hostward.bootstrap import distributions, standalone
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config
from hostward.bootstrap.cluster_settings import check_config, read_manifest
from hostward.cli.commands.upgrade.flags import parse_window
from hostward.cli.commands.user import key_files
from hostward.hub.backup import file, restore
from hostward.hub.features.access import setting
from hostward.hub.features.agents import move_progress
from hostward.hub.features.enrolment.restore_check import accounts_in
from hostward.hub.gateway import facts, task_reports
from hostward.hub.gateway.task_types import TaskType
from hostward.kube.config import parse_untrusted_kubeconfig
from hostward.rollout.window import has_known_zone, next_opening
from hostward.wire import capabilities, notice, ssh_keys, topology
from hostward.wire import link_pb2 as pb
from hostward.wire.token import parse_token
from tests.fuzz import samples
from tests.support.objects import NOW
from tests.support.policies import RESTORE_POLICIES


@dataclass(frozen=True)
class Target:
    """A parser to fuzz, and the errors with which it may refuse an input."""

    read: Callable[[bytes], object]
    samples: Callable[[], list[bytes]]
    """Good inputs, from which the fuzzer starts."""
    refusals: tuple[type[Exception], ...] = (InputError,)


def _argument(data):
    """Decode bytes as Python decodes a command-line argument that is not UTF-8."""
    return data.decode(errors="surrogateescape")


def cloud_config(data):
    config = compile_cloud_config(data, ANY_HOST)
    distributions.recognise(config)
    standalone.plain_script(config.steps).encode()


def token(data):
    """Parse a join token. A second line, if there is one, is the token's body before base64."""
    text, _, body = data.partition(b"\n")
    found = parse_token(_argument(text.replace(b"BODY", base64.b64encode(body))))
    assert parse_token(found.encode()) == found
    assert {found.hub.link_port, found.hub.web_port} <= set(range(1, 2**16))


def window(data):
    found = parse_window(_argument(data))
    assert has_known_zone(found)
    opening = next_opening(found, NOW)
    assert opening.opens < opening.closes <= NOW + timedelta(days=9)


def duration(data):
    text = _argument(data)
    assert abs(parse_duration(go_duration(text)) - parse_duration(text)) <= timedelta(seconds=0.5)


def selector(data):
    found = parse_selector(_argument(data))
    again = parse_selector(str(found))
    pairs = [(each.key, value) for each in found.match_expressions for value in (*each.values, "other")]
    for labels in [found.match_labels, *({**found.match_labels, key: value} for key, value in pairs)]:
        assert again.matches(labels) == found.matches(labels)


def keys(data):
    for key in key_files.parse(decode_text(data, "It"), "It"):
        assert ssh_keys.read_key(key.line) == key
        assert key.line.splitlines() == [key.line]
        assert key.fingerprint in ssh_keys.fingerprints_in(key.line)


def link_message(data):
    """Handle an agent's message as a hub does, up to the write to its store."""
    message = pb.AgentMessage.FromString(data)
    for reported in message.facts, message.proof.facts:
        stored = facts.facts_of(reported), facts.footprint_of(reported), facts.footprint_claim_of(reported)
        assert len(msgspec.json.encode(stored)) < 2**17
        assert abs(facts.clock_skew(reported.unix_time, NOW.timestamp(), 0)) <= 2**53
    report = message.task_report
    steps = task_reports.steps_of(report)
    msgspec.json.encode(
        [
            steps,
            task_reports.ready(
                TaskType(Action.INSTALL, "Install", None), task_reports.phase_of(report.state), report.step_count, steps
            ),
        ]
    )
    accounts_in(message.proof)


def setting_state(data):
    """Parse the part of a report that each setting reads for itself."""
    move_progress.status_from_report(AgentMoveSpec(host="a.invalid"), pb.SettingReport(state=data))
    accounts_in(pb.Proof(settings=[pb.SettingReport(name="access", state=data)]))
    setting.read_state(data)


def users_setting(data):
    for account in desired.parse_document(data).accounts.values():
        assert all(key.line.splitlines() == [key.line] for key in account.keys)


def capability_data(data):
    for item in capabilities.unpack(zlib.compress(data)).put.values():
        topology.read_item(item)


def notices(data):
    text = data.decode(errors="replace")
    notice.read_notices({notice.PREFIX: text})
    notice.is_newer(text)


def backup(data):
    """Read a backup. JSON is first given a correct checksum, which no fuzzer would find."""
    if data.startswith(b"{"):
        packed = gzip.compress(data, 1)
        data = f"hostward-backup 1\nsha256:{hashlib.sha256(packed).hexdigest()} {len(packed)}\n".encode() + packed
    found = file.decode(data, "It")
    plan = restore.plan(found, RESTORE_POLICIES, RestoreOptions())
    for item in found.items:
        plan.status(item, 1)


def cluster_settings(data):
    (check_config if b"Configuration" in data else read_manifest)(data, "It")


def _lines(*texts):
    return lambda: [text.encode() for text in texts]


def _examples():
    return [path.read_bytes() for path in sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))]


TARGETS = {
    "cloud-config": Target(cloud_config, samples.cloud_configs),
    "token": Target(token, samples.tokens),
    "window": Target(window, _lines("22:00-04:00 Europe/London", "Mon-Fri, sun 0:30 - 24:00 utc")),
    "duration": Target(duration, _lines("0", "90s", "1h30m", "1.5d", "1s.5ms3us")),
    "selector": Target(selector, _lines("site=leeds,tier!=db,rack in (4,5),gpu,!a.b/c", "a==b,a notin (c)")),
    "keys": Target(keys, samples.key_files),
    "link-message": Target(link_message, samples.agent_messages, (DecodeError,)),
    "setting-state": Target(setting_state, samples.setting_states, (msgspec.MsgspecError,)),
    "users-setting": Target(users_setting, samples.users_settings, (HostwardError,)),
    "capability-data": Target(capability_data, samples.batches, (HostwardError, msgspec.MsgspecError)),
    "notice": Target(notices, lambda: [notice.Notice(since=NOW, deadline=NOW, reason="a").encode().encode()], ()),
    "backup": Target(backup, samples.backups),
    "kubeconfig": Target(parse_untrusted_kubeconfig, samples.kubeconfigs),
    "cluster-settings": Target(cluster_settings, lambda: [samples.KUBEADM, *_examples()]),
}
