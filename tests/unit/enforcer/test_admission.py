"""Which pods the enforcer lets onto the network, and whose address it believes."""

import json

import msgspec
import pytest

from hostward.enforcer import addresses, attachments
from hostward.enforcer.decide import local_pods
from hostward.enforcer.objects import Attachment, Cluster, Pod, Policy
from tests.support.policy_matrix import pods_with, policy

RANGE, HERE, THERE = "10.244.0.0/24", "10.244.0.2", "10.244.1.2"
FROM_TILL = policy("n", "p", ingress=[{"from": [pods_with(app="till")]}])
WEB = Attachment("veth1", HERE, "n", "web", "uid-web")


def pod(name, address="", phase="Running", annotations=None, **spec):
    metadata = {"name": name, "namespace": "n", "uid": f"uid-{name}", "labels": {"app": name}}
    metadata["annotations"] = annotations or {}
    return msgspec.convert({"metadata": metadata, "spec": spec, "status": {"podIP": address, "phase": phase}}, Pod)


def decided(pods, attached, rules=FROM_TILL):
    return local_pods(Cluster(pods, [], [msgspec.convert(rules, Policy)]), attached, RANGE)


@pytest.mark.parametrize(
    ("pods", "attached", "is_admitted"),
    [
        pytest.param([pod("web")], [WEB], True, id="before the API shows its address"),
        pytest.param([], [WEB], False, id="not in the API"),
        pytest.param([pod("web")], [WEB._replace(uid="earlier")], False, id="an earlier pod of its name"),
        pytest.param([pod("web")], [WEB._replace(uid="")], True, id="a runtime that records no UID"),
        pytest.param(
            [pod("web", annotations={"kubernetes.io/config.mirror": "hash"})],
            [WEB._replace(uid="hash")],
            True,
            id="static",
        ),
        pytest.param([pod("web"), pod("till", HERE)], [WEB], False, id="other nodes would take it for another"),
        pytest.param([pod("web"), pod("till", HERE, "Succeeded")], [WEB], True, id="the other has ended"),
        pytest.param([pod("web", HERE), pod("till", HERE)], [WEB], True, id="other nodes believe neither"),
        pytest.param([pod("web")], [WEB, WEB._replace(interface="veth2")], False, id="two ports with one address"),
    ],
)
def test_a_pod_is_admitted_only_if_it_is_known_and_cannot_pass_for_another(pods, attached, is_admitted):
    assert [each.interface for each in decided(pods, attached)] == ["veth1"] * is_admitted


@pytest.mark.parametrize(
    ("others", "is_allowed"),
    [
        pytest.param([pod("till", THERE)], True, id="running"),
        pytest.param([pod("till", THERE, "Failed")], False, id="ended"),
        pytest.param([pod("till", THERE, hostNetwork=True)], False, id="on its host's network"),
        pytest.param([pod("till", THERE), pod("heir", THERE)], False, id="two pods show the address"),
        pytest.param([pod("till", "10.244.0.9")], False, id="of this node, and not attached"),
        pytest.param([pod("till", "fd00::2")], False, id="IPv6"),
    ],
)
def test_a_selector_allows_an_address_only_while_it_is_surely_that_pods(others, is_allowed):
    (web,) = decided([pod("web"), *others], [WEB])
    assert (len(web.ingress), web.egress) == (is_allowed, None)


def test_a_peer_or_a_protocol_that_is_not_known_allows_nothing():
    rules = [{"from": [{"serviceAccountSelector": {}}]}, {"ports": [{"protocol": "QUIC"}]}]
    assert decided([pod("web")], [WEB], policy("n", "p", ingress=rules))[0].ingress == ()


def test_a_named_port_may_be_a_sidecars_and_not_an_init_containers():
    containers = [{"ports": [{"name": "web", "containerPort": port}]} for port in (1, 2)]
    containers[1]["restartPolicy"] = "Always"
    assert pod("web", initContainers=containers).ports_named("web", "TCP") == [2]


def test_a_block_is_read_as_kubernetes_reads_it_and_is_empty_if_it_cannot_be():
    assert addresses.block("010.0.0.1/8") == addresses.block("10.0.0.0/8") != ()
    assert addresses.block("10.0.0.0/8", ["what"]) == addresses.block("::/0") == ()


@pytest.mark.parametrize("interface", ['a" }; flush ruleset', "", "x" * 16])
def test_a_record_whose_interface_could_not_be_written_into_a_rule_is_ignored(interface):
    def record(name):
        return json.dumps({"result": {"interfaces": [{"name": name}], "ips": [{"address": f"{HERE}/24"}]}}).encode()

    assert attachments.parse(record("veth1")) == Attachment("veth1", HERE, "", "")
    assert attachments.parse(record(interface)) is attachments.parse(record("veth1")[:-1]) is None
