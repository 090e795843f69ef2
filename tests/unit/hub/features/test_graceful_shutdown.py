"""The period that a kubelet gets for a graceful shutdown, and the problems that logind can cause."""

import pytest

from hostward.api.host_facts import DelayFile, Facts, Logind
from hostward.api.machines import SHUTDOWN_SECONDS, Bootstrap
from hostward.base.errors import HostwardError
from hostward.bootstrap.shutdown import Shutdown
from hostward.hub.features.enrolment.shutdown import DEBOUNCE_SECONDS, Debouncer, find_problem
from hostward.hub.features.machines.shutdown import choose
from tests.support.objects import CLAIMED, host, machine

BY_PRIORITY = """shutdownGracePeriod: 0s
shutdownGracePeriodByPodPriority:
- {priority: 0, shutdownGracePeriodSeconds: 60}
- {priority: 1000, shutdownGracePeriodSeconds: 15}
"""
GATE_OFF = "featureGates: {GracefulNodeShutdown: false}"
MAIN = "/etc/systemd/logind.conf"
KUBELETS = "/etc/systemd/logind.conf.d/99-kubelet.conf"
PACKAGED = "/usr/lib/systemd/logind.conf.d/unattended.conf"


@pytest.mark.parametrize(
    ("asked", "cluster", "minor", "expected"),
    [
        (None, "", 34, Shutdown(30, own=True)),
        (None, "shutdownGracePeriod: 0s", 30, Shutdown(30, own=True)),
        (None, "\ufeffshutdownGracePeriod: 1m30s\r\n", 34, Shutdown(90)),
        (None, BY_PRIORITY, 34, Shutdown(75)),
        (None, GATE_OFF, 34, Shutdown(0)),
        (None, "featureGates: {AllBeta: false}", 34, Shutdown(0)),
        (None, "", 29, Shutdown(0)),
        ("2m", BY_PRIORITY, 34, Shutdown(120, own=True)),
        ("500ms", "", 34, Shutdown(1, own=True)),
        ("0s", BY_PRIORITY, 34, Shutdown(0, own=True)),
        ("0s", "", 29, Shutdown(0)),
        ("1m", GATE_OFF, 34, Shutdown(60, own=True, opens_gate=True)),
    ],
)
def test_the_machine_comes_before_the_cluster_and_that_before_the_default(asked, cluster, minor, expected):
    assert choose(asked, cluster, f"v1.{minor}.0") == expected


def test_a_kubelet_too_old_for_drop_ins_is_not_given_a_period_in_silence():
    with pytest.raises(HostwardError, match=r"needs Kubernetes 1\.30"):
        choose("1m", "", "v1.29.9")


@pytest.mark.parametrize("cluster", ["{", "[1]", "shutdownGracePeriod: soon", "shutdownGracePeriodByPodPriority: 3"])
def test_a_broken_configuration_is_named(cluster):
    with pytest.raises(HostwardError, match="kubelet-config"):
        choose(None, cluster, "v1.34.3")


def logind(allows, files=(), locked=False):
    files = tuple(DelayFile(path=path, seconds=seconds) for path, seconds in dict(files).items())
    return Logind(max_delay_seconds=allows, files=files, delayed_by=("kubelet",) if locked else ("other",))


def problem(facts, noted="120", **spec):
    return find_problem(
        host(**CLAIMED, status={"facts": Facts(logind=facts)}), machine(annotations={SHUTDOWN_SECONDS: noted}, **spec)
    )


CAPPED = logind(30, {KUBELETS: 120, PACKAGED: 30})


@pytest.mark.parametrize(
    ("facts", "reason", "may_pass", "words"),
    [
        (CAPPED, "Off", False, f"{PACKAGED} limits logind to 30s"),
        (CAPPED, "Off", False, "in /etc/systemd/logind.conf.d/unattended.conf, run"),
        (logind(30, {PACKAGED: 30}, locked=True), "Capped", False, "is capped: the kubelet wants 120s"),
        (logind(120, {PACKAGED: 30}, locked=True), "Capped", False, "once logind reloads"),
        (logind(30, {KUBELETS: 120}), "Off", True, "still allows 30s"),
        (logind(5), "Off", True, "5s by default"),
        (logind(9, {MAIN: 9}), "Off", True, f"9s by {MAIN}"),
        (logind(120, {KUBELETS: 120}), "Off", True, "holds no lock"),
        (Logind(missing=True), "NoLogind", False, "no systemd-logind"),
    ],
)
def test_each_problem_is_told_apart(facts, reason, may_pass, words):
    found = problem(facts)
    assert (found.reason, found.may_pass) == (reason, may_pass)
    assert words in found.message


def test_there_is_no_warning_without_cause():
    assert problem(logind(30, {PACKAGED: 30}, locked=True), noted="30") is None
    assert problem(CAPPED, noted="0") is None
    assert problem(CAPPED, deleting=True) is None
    assert problem(None) is None
    assert problem(logind(5), noted="many") is None


def test_under_bootstrap_data_the_kubelets_own_drop_in_says_what_it_wants():
    spec = {"bootstrap": Bootstrap(data_secret_name="s"), "provider_id": "p"}
    assert "wants 120s" in problem(CAPPED, noted="", **spec).message
    assert problem(logind(30, {PACKAGED: 30}), **spec) is None


def test_a_problem_that_may_pass_must_last_without_a_break():
    debouncer = Debouncer()
    assert [debouncer.wait("h", True, at) for at in (0, 100, 999)] == [DEBOUNCE_SECONDS, DEBOUNCE_SECONDS - 100, 0]
    assert debouncer.wait("h", False, 1000) is None
    assert debouncer.wait("h", True, 1001) == DEBOUNCE_SECONDS
