"""One command ends a host in any state."""

import pytest

from tests.support.lab_site import AGENT, condition, gate, link_of, until, waits_at_gate

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended


def pending(site, host):
    site.lab.hub_kubectl("patch", "host", host.name, "--type=merge", "-p", '{"spec": {"approved": false}}')


def available(site, host):
    pass


def claimed(site, host):
    machine = f"""
        apiVersion: infrastructure.cluster.x-k8s.io/v1alpha1
        kind: HostwardMachine
        metadata: {{name: m}}
        spec: {{cluster: not-yet, hostSelector: {{matchLabels: {{hostward.dev/name: {host.name}}}}}}}
    """
    site.lab.hub_kubectl("create", "-f", "-", stdin=machine)


def installing(site, host):
    site.create(host, "--no-wait", *site.cloud_config(*gate()))
    until(lambda: waits_at_gate(host) and "(runcmd)" in condition(site.machine())["message"])


def running(site, host):
    site.create(host)


def cleaning(site, host):
    site.create(host)
    host.sh(f"systemctl kill --kill-whom=main --signal=STOP {AGENT}")
    site.delete("--no-wait")


def quarantined(site, host):
    site.create(host)
    host.sh("mount --bind /usr/local/bin/kubelet /usr/local/bin/kubelet")
    site.delete("--no-wait")
    until(lambda: condition(site.host(host.name))["reason"] == "CleanUpFailed")


@pytest.mark.parametrize("reach", [pending, available, claimed, installing, running, cleaning, quarantined])
def test_a_host_is_retired_from_any_phase_with_a_list_of_what_is_left_and_a_record(lab, site, reach):
    host, phase = site.new_host(), reach.__name__.capitalize()
    reach(site, host)
    until(lambda: site.phase(host.name) == phase)
    installed, uid = host.exists("/usr/local/bin/kubelet"), site.host(host.name)["metadata"]["uid"]

    result = lab.hostward_json("host", "retire", host.name)
    assert result["retired"]
    assert not waits_at_gate(host)
    assert (site.host(host.name), site.machine(), site.nodes()) == (None, None, [])
    listed = any("/usr/local/bin/kubelet" in item or "download kubelet" in item for item in result["leftBehind"])
    assert listed == installed == host.exists("/usr/local/bin/kubelet")
    assert any("the agent and its key" in item for item in result["leftBehind"])
    user = lab.hub_kubectl("auth", "whoami", "-o", "jsonpath={.status.userInfo.username}").stdout
    events = lab.hub_get("events", "-A", f"--field-selector=reason=Retired,involvedObject.uid={uid}")["items"]
    assert [event["message"] for event in events] == [f"It was retired from the phase {phase} by {user}."]

    host.sh(f"systemctl kill --kill-whom=main --signal=CONT {AGENT}")
    until(lambda: link_of(host)["state"] == "refused")
    assert f"There is no host {host.name}" in site.hostward("host", "retire", host.name).stdout
