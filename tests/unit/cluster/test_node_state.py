"""How a Node's signals become its state, how signals are configured, and the client's limits."""

import codecs
import json
import socket
import subprocess
import sys
import threading
from datetime import datetime

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hostward.base.errors import InputError
from hostward.cluster.node_state.client import NodeStateClient, Unavailable
from hostward.cluster.node_state.configuration import load_signals, signal_from_flag
from hostward.cluster.node_state.decide import MAX_CAUSES, Reader
from hostward.cluster.node_state.hook import variables
from hostward.cluster.node_state.main import extra_ports
from hostward.cluster.node_state.nodes import MarkedNode
from hostward.cluster.node_state.resolver import Resolver
from hostward.cluster.node_state.server import node_name
from hostward.cluster.node_state.signals import BUILT_IN, Mark, Meaning, Signal
from hostward.cluster.node_state.state import NodeState, State
from tests.support.hub import free_port
from tests.support.node_state import NOON, SHUTDOWN, condition, launch, notices, taint

ONE, TWO = "2030-01-01T13:00:00Z", "2030-01-01T14:00:00Z"


def read(*parts, signals=(), before=None):
    node = {"metadata": {"name": "n"}}
    for part in parts:
        for section, fields in part.items():
            node[section] = node.get(section, {}) | fields
    decoded = msgspec.json.decode(json.dumps(node), type=MarkedNode)
    return Reader([*signals, *BUILT_IN]).read(decoded, before, datetime.fromisoformat(TWO)).state


def answer(*parts):
    return json.loads(msgspec.json.encode(read(*parts)))


def test_several_signals_give_the_earliest_times_and_no_return_if_any_says_so():
    late, soon = {"reason": "Late", "deadline": TWO, "willReturn": False}, {"reason": "Soon", "deadline": ONE}
    got = answer(notices(a=late, b=soon | {"since": ONE, "willReturn": True}))
    assert (got["reason"], got["since"], got["deadline"], got["willReturn"]) == ("Soon", NOON, ONE, False)
    assert [cause["reason"] for cause in got["causes"]] == ["Soon", "Late"]


@pytest.mark.parametrize(
    ("marks", "source"), [(SHUTDOWN, "kubelet"), (taint("cloud.google.com/impending-node-termination"), "gke")]
)
def test_a_notice_promises_neither_time_nor_return_beside_a_signal_that_names_none(marks, source):
    got = answer(notices(a={"deadline": ONE, "willReturn": True}), marks)
    assert (got["source"], got.get("deadline"), got.get("willReturn")) == (source, None, None)
    assert got["causes"][1]["deadline"] == ONE


def test_a_rule_on_ready_hides_the_kubelets_report_only_if_it_names_the_message():
    assert read(SHUTDOWN, signals=[signal_from_flag("condition:Ready=False", Meaning.ADVISORY)]).source == "kubelet"
    meant = Signal(Mark.CONDITION, "Ready", Meaning.IGNORE, value="False", message_contains="shutting down")
    assert not read(SHUTDOWN, signals=[meant]).shutting_down


def test_a_freeze_that_only_the_reason_names_is_advisory():
    assert [each.reason for each in read(condition("VMEventScheduled", reason="Freeze")).advisories] == ["Freeze"]


@pytest.mark.parametrize(("noted", "going"), [("", True), ("this", True), ("earlier", False)])
def test_a_notice_counts_only_on_its_own_boot(noted, going):
    assert read(notices(a={"bootID": noted}), {"status": {"nodeInfo": {"bootID": "this"}}}).shutting_down == going


def test_times_come_from_the_signal_itself():
    assert answer(taint("ToBeDeletedByClusterAutoscaler", "1893499200", timeAdded=ONE))["since"] == NOON
    assert answer(taint("ToBeDeletedByClusterAutoscaler", "9" * 40, timeAdded=ONE))["since"] == ONE
    for day, deadline in {"01 Jan": ONE, "41 Jan": None}.items():
        event = condition("VMEventScheduled", message=f"Preempt Scheduled: Tue, {day} 2030 13:00:00 GMT.")
        assert answer(event).get("deadline") == deadline


def test_a_mark_with_no_time_takes_that_of_its_owners_write_or_else_the_present_and_keeps_it():
    writes = [
        {"time": NOON, "fieldsV1": {"f:spec": {"f:podCIDR": {}}}},
        {"time": ONE, "fieldsV1": {"f:spec": {"f:taints": {}}}},
    ]
    assert answer(taint("karpenter.sh/disrupted"), {"metadata": {"managedFields": writes}})["since"] == ONE
    assert answer(taint("karpenter.sh/disrupted"))["since"] == TWO
    first = read(taint("karpenter.sh/disrupted", timeAdded=NOON))
    assert read(taint("karpenter.sh/disrupted"), {"metadata": {"managedFields": writes}}, before=first) == first


def test_the_list_of_causes_is_bounded_though_all_count():
    many = {f"n{number}": {"reason": str(number), "deadline": ONE} for number in range(100)}
    state = read(notices(**many, last={"willReturn": False}))
    assert (len(state.causes), state.will_return) == (MAX_CAUSES, False)


def keys(mark, *meanings):
    return st.sampled_from([each.key for each in BUILT_IN if each.mark is mark and each.means in meanings])


TIMES = st.sampled_from([NOON, ONE, "0001-01-01T00:00:00+23:00", "9999-12-31T23:59:59-23:00", "", None]) | st.text()
TEXTS = (
    st.sampled_from(["True", "False", "KubeletNotReady", "node is shutting down", "Freeze", "1893499200"]) | st.text()
)
TAINTS = st.lists(st.fixed_dictionaries({"key": keys(Mark.TAINT, *Meaning), "value": TEXTS, "timeAdded": TIMES}))
CONDITIONS = st.lists(
    st.fixed_dictionaries(
        {"type": keys(Mark.CONDITION, *Meaning), "lastTransitionTime": TIMES}
        | dict.fromkeys(("status", "reason", "message"), TEXTS)
    )
)
NOTICE = st.fixed_dictionaries(
    {}, optional={"since": TIMES, "deadline": TIMES, "reason": TEXTS, "willReturn": st.booleans() | TEXTS}
)
NOTICES = st.dictionaries(st.sampled_from("abc"), NOTICE | st.text())


def marked(taints, conditions, notes):
    return {"spec": {"taints": taints}, "status": {"conditions": conditions}} | notices(**notes)


@given(TAINTS, CONDITIONS, NOTICES)
def test_any_node_has_an_answer_that_order_does_not_change_and_that_a_hook_can_take(taints, conditions, notes):
    state = read(marked(taints, conditions, notes))
    assert state == read(marked(taints[::-1], conditions[::-1], dict(reversed(notes.items()))))
    assert msgspec.json.decode(msgspec.json.encode(state), type=NodeState) == state
    assert state.shutting_down == bool(state.causes) == bool(state.reason)
    assert all(state.deadline <= cause.deadline for cause in state.causes if state.deadline)
    assert all(b"\0" not in text.encode() for text in variables(state).values())


@given(st.lists(st.fixed_dictionaries({"key": keys(Mark.TAINT, Meaning.ADVISORY, Meaning.IGNORE), "value": TEXTS})))
def test_advisories_never_add_up_to_a_shutdown(taints):
    assert not read({"spec": {"taints": taints}}, condition("FreezeScheduled")).shutting_down


@given(TAINTS, NOTICES)
def test_nothing_hides_the_kubelets_report(taints, notes):
    assert read(marked(taints, SHUTDOWN["status"]["conditions"], notes)).shutting_down


@given(st.text().filter(lambda text: text.strip("/") == text))
def test_both_routes_give_any_name_back(name):
    assert node_name(f"/v1/nodes/{name}") == node_name(f"/nodes/{name}/") == name


def test_a_stale_unknown_is_not_taken_for_a_withdrawal():
    assert not NodeState(name="n", state=State.UNKNOWN, stale=True).is_surely(State.UNKNOWN)
    assert NodeState(name="n", state=State.SHUTTING_DOWN, stale=True).is_surely(State.SHUTTING_DOWN)


FILE = """\
# Ours
signals:

- condition: KernelDeadlock
  value: True
  messageContains: hung
  means: advisory
- {label: example.com/retire, value: 1, source: ops, reason: Retired, willReturn: false}
"""


@pytest.mark.parametrize(
    "data",
    [
        FILE.encode(),
        codecs.BOM_UTF8 + FILE.replace("\n", "\r\n").encode(),
        FILE.encode("utf-16"),
        FILE.replace("signals", "Signals").replace("advisory", "ADVISORY").replace("willR", "willr").encode(),
    ],
)
def test_a_file_of_signals_is_read_however_it_was_saved(tmp_path, data):
    (tmp_path / "f").write_bytes(data)
    assert load_signals(tmp_path / "f") == (
        Signal(Mark.CONDITION, "KernelDeadlock", Meaning.ADVISORY, value="True", message_contains="hung"),
        Signal(Mark.LABEL, "example.com/retire", source="ops", reason="Retired", value="1", will_return=False),
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- taint: a", "one key, `signals`"),
        ("signals: {taint: a}", "must be a list"),
        ("signals: [a]", "signal 1: write it as fields"),
        ("signals: [{taint: a}, {tain: a}]", "signal 2: there is no field 'tain'"),
        ("signals: [{taint: a, label: b}]", "exactly one of"),
        ("signals: [{taint: a b}]", "not a key"),
        ("signals: [{taint: a, means: gone}]", "going, advisory, ignore"),
        ("signals: [{taint: a, willReturn: perhaps}]", "`willReturn`"),
        ("signals: [{taint: a, messageContains: b}]", "only a condition"),
        ("signals: [{taint: a, value: 'b:NoSchedule'}]", "effect"),
        ("signals: [{condition: A, value: up}]", "True, False or Unknown"),
        ("signals: [", "not valid YAML"),
        pytest.param("#" * 70_000, "limit of 64 KiB", id="large"),
    ],
)
def test_a_bad_file_gets_a_clear_error(tmp_path, text, words):
    (tmp_path / "f").write_text(text)
    with pytest.raises(InputError, match=words):
        load_signals(tmp_path / "f")


@given(st.sampled_from(["", "taint:", " Label: a", "condition:A="]), st.text())
def test_any_flag_is_a_signal_or_a_one_line_error(start, rest):
    try:
        outcome = signal_from_flag(start + rest, Meaning.GOING).key
    except InputError as error:
        outcome = str(error)
    assert len(outcome.splitlines()) == 1


def test_ones_own_signal_comes_before_a_built_in_one():
    own = [signal_from_flag("taint:karpenter.sh/disrupted=maybe", Meaning.ADVISORY)]
    assert not read(taint("karpenter.sh/disrupted", "maybe"), signals=own).shutting_down
    assert read(taint("karpenter.sh/disrupted"), signals=own).shutting_down


@pytest.mark.parametrize(
    ("port", "metrics", "probes", "opened"),
    [(9376, None, None, {8080, 8081}), (9377, None, None, set()), (9376, 0, 9376, set()), (1, 2, 2, {2})],
)
def test_criks_extra_ports_go_only_with_criks_port(port, metrics, probes, opened):
    assert extra_ports(port, {"--metrics-port": metrics, "--health-probes-port": probes}).keys() == opened


@pytest.mark.parametrize("url", ["", "ftp://a", "http://a:b", "http://u:secret@a", "http://a?b", "http://[", "a b"])
def test_a_bad_url_is_refused_and_not_repeated(url):
    with pytest.raises(InputError, match=r"^The node-state server's URL is not one such as http://10.0.0.5:9376.$"):
        NodeStateClient(url)


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ([], "Give --kubeconfig"),
        (["--going", "example.com/going"], "MARK:KEY"),
        (["wait"], "--node"),
        (["wait", "--node", "a", "--", "no-such-program"], "no program"),
    ],
)
def test_bad_usage_is_one_line(tmp_path, words, said):
    nowhere = {"HOSTWARD_NODE_STATE_URL": f"http://127.0.0.1:{free_port()}"}
    process = launch(tmp_path, *words, variables=nowhere, stderr=subprocess.PIPE)
    (line,) = process.communicate(timeout=60)[1].splitlines()
    assert (process.returncode, said in line) == (2, True)


def test_the_client_is_light_to_import():
    code = "import sys, hostward.cluster.node_state.client; print(*{'asyncio', 'aiohttp', 'yaml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == ""


@pytest.mark.parametrize("value", ["yes", "on", "010", "1.10", "1_0"])
def test_a_bare_value_is_the_text_that_was_written(tmp_path, value):
    (tmp_path / "f").write_text(f"signals: [{{label: a, value: {value}}}]")
    assert read({"metadata": {"labels": {"a": value}}}, signals=load_signals(tmp_path / "f")).shutting_down


def test_a_lookup_that_hangs_ends_with_the_timeout_and_a_known_address_stands_in(monkeypatch):
    real, answering = socket.getaddrinfo, threading.Event()

    def look_up(host, *rest, **more):
        if host == "state.invalid":
            answering.wait(60)
        return real("127.0.0.1", *rest, **more)

    monkeypatch.setattr(socket, "getaddrinfo", look_up)
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(Unavailable, match="dns did not answer"):
            NodeStateClient("state.invalid", timeout=0.05).get("a")
        resolver = Resolver("state.invalid", server.getsockname()[1])
        answering.set()
        resolver.connect(30).close()
        answering.clear()
        with resolver.connect(30) as connection:
            assert connection.getpeername() == server.getsockname()
        answering.set()
