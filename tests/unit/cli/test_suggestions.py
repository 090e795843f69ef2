"""A command that a message suggests works as printed."""

import ast
import re
import shlex
from pathlib import Path

import pytest

import hostward
from hostward.api.agents import AgentUpgrade, AgentUpgradeSpec
from hostward.api.clusters import HostwardCluster, HostwardClusterSpec, HostwardClusterStatus, KubeadmCluster
from hostward.api.machines import HostwardMachine, HostwardMachineSpec
from hostward.api.meta import ObjectMeta
from hostward.api.selectors import parse_selector
from hostward.cli.suggestions import SharedOptions, completed, suggesting_with
from hostward.cli.unfinished import Request, report_on
from tests.support.commands import commands, parses

OPTIONS = SharedOptions(["--kubeconfig", "my hub", "--context", "c"], ["--kubeconfig", "k"], "shop")
ADDED = "--kubeconfig 'my hub' --context c"


def complete(text):
    with suggesting_with(OPTIONS):
        once = completed(text)
        assert completed(once) == once
    return once


def test_each_command_is_given_only_options_that_it_has_and_each_of_the_store_gets_them():
    left_alone = set()
    for words, command in commands().items():
        line = complete(f"See: hostward {' '.join(words)}").removeprefix("See: ")
        assert parses(line), line
        if ADDED not in line and any("-n" in each.opts for each in command.params):
            left_alone.add(words)
    assert left_alone == {("hub",), ("network", "identity"), ("network", "add-broker")}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("See: hostward pool list. Or wait.", f"See: hostward pool list -n shop {ADDED}. Or wait."),
        ("Run: hostward pool show p -n other\nNext", f"Run: hostward pool show p -n other {ADDED}\nNext"),
        ("Add it: hostward release add 1.34.3 It waits.", f"Add it: hostward release add 1.34.3 {ADDED} It waits."),
        (
            "Run: hostward capability manifest | kubectl --kubeconfig c.conf apply -f -",
            f"Run: hostward capability manifest -n shop {ADDED} | kubectl --kubeconfig c.conf apply -f -",
        ),
        ("  a   hostward host list -l 'a in (b,c)'", f"  a   hostward host list -l 'a in (b,c)' -n shop {ADDED}"),
        (
            "Go on: kubectl annotate hosts.hostward.dev a b-",
            "Go on: kubectl annotate hosts.hostward.dev a b- --kubeconfig k",
        ),
    ],
)
def test_the_options_go_at_the_end_of_the_command(text, expected):
    assert complete(text) == expected


@pytest.mark.parametrize(
    "text",
    [
        "In the cluster: kubectl describe pod/a --namespace=b",
        "On the host: hostward agent status",
        "Reason: hostward is upgraded",
        'Said: hostward "unbalanced',
        "Upgrade failed at step 1 of 1 (script), exit 1:\n  kubectl delete namespace old\n  ran: hostward pool list",
    ],
)
def test_other_text_stays_as_it_is(text):
    assert complete(text) == text


def texts_in_the_source():
    """With X for each value that is filled in."""
    for path in Path(hostward.__file__).parent.rglob("*.py"):
        source = path.read_text()
        nodes = list(ast.walk(ast.parse(source))) if ": hostward " in source else []
        pieces = {id(piece) for node in nodes if isinstance(node, ast.JoinedStr) for piece in node.values}
        for node in nodes:
            if isinstance(node, ast.JoinedStr):
                yield "".join(each.value if isinstance(each, ast.Constant) else "X" for each in node.values)
            elif isinstance(node, ast.Constant) and isinstance(node.value, str) and id(node) not in pieces:
                yield node.value


def test_each_command_that_a_message_spells_out_exists_and_has_its_required_options():
    lines = {
        line.strip()
        for text in texts_in_the_source()
        for line in re.findall(r": (hostward [a-z][-a-z]+ .+?)(?:[.,] |[.,]?$|\n| \[)", text)
    }
    assert len(lines) > 50
    for line in lines:
        words = shlex.split(line)[1:]
        if words[1] != "X":
            assert parses(line), line
        command = commands().get(tuple(words[:2]))
        required = [each for each in (command.params if command else ()) if each.required]
        assert all(each.opts[0] in words for each in required if each.param_type_name == "option"), line


def test_only_work_that_has_not_produced_a_running_node_or_cluster_is_offered_for_deletion():
    def report(resource, deleted=False):
        return "\n".join(report_on([Request(resource, deleted)]))

    metadata, own = ObjectMeta(name="a", namespace="shop"), HostwardClusterSpec(kubeadm=KubeadmCluster())
    assert report(HostwardCluster(metadata=metadata, spec=own)).endswith(": hostward cluster delete a -n shop")
    running = HostwardCluster(metadata=metadata, spec=own, status=HostwardClusterStatus(version="v1.34.3"))
    assert report(running).endswith(": hostward why cluster/a -n shop")
    assert "delete" not in report(HostwardCluster(metadata=metadata))

    joined = HostwardMachine(metadata=metadata, spec=HostwardMachineSpec(cluster="c", provider_id="hostward://a"))
    assert report(joined) == ""
    assert "deletion of machine a. That cannot be withdrawn" in report(joined, deleted=True)

    rollout = AgentUpgrade(metadata=ObjectMeta(name="a"), spec=AgentUpgradeSpec(selector=parse_selector("a in (b,c)")))
    assert report(rollout).endswith(": hostward agents upgrade --cancel -l 'a in (b,c)'")
