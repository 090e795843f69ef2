"""The kubelet's graceful shutdown, with a real logind."""

import json

import pytest

from hostward.agent.logind_conf import FOREVER
from hostward.lab import images
from tests.support.lab_site import AGENT, JOIN, SCRATCH, assert_as_before, condition, disk, until
from tests.support.logind_samples import SAMPLES

pytest_plugins = ["tests.support.lab_site"]

KUBELETS = "/etc/systemd/logind.conf.d/99-kubelet.conf"
CAP = "/usr/lib/systemd/logind.conf.d/unattended-upgrades-logind-maxdelay.conf"
RELOAD = "systemctl kill -s HUP systemd-logind"
ASK = "busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager"


def has_lock(host):
    return "kubelet" in host.sh("systemd-inhibit --list")


def allowed(host):
    return min(int(host.sh(f"{ASK} InhibitDelayMaxUSec").split()[1]) // 10**6, FOREVER)


def periods(lab, host):
    config = json.loads(lab.kubectl("get", "--raw", f"/api/v1/nodes/{host.name}/proxy/configz").stdout)["kubeletconfig"]
    return config["shutdownGracePeriod"], config["shutdownGracePeriodCriticalPods"]


def warning(site, host):
    return condition(site.host(host.name), "ShutdownLimited")


def set_delay(site, host, path, seconds):
    site.afterwards.callback(host.sh, f"rm -rf {path.rpartition('/')[0]}; {RELOAD}")
    host.write(path, f"[Login]\r\nInhibitDelayMaxSec={seconds}\r\n")
    host.sh(RELOAD)


def report_now(host):
    """It would within a minute."""
    host.sh(f"systemctl restart {AGENT}")


@pytest.mark.extended
def test_a_power_off_is_announced_and_waits_for_a_pod(lab, site, host):
    assert "Warning" not in site.create(host).stderr
    script = "trap 'until [ -e /marks/seen ]; do sleep 0.1; done; sleep 6; echo >/marks/done; exit' TERM; echo alive"
    container = {"name": "c", "image": images.BUSYBOX, "command": ["sh", "-c", f"{script}; sleep 999 & wait"]}
    container["volumeMounts"] = [{"name": "marks", "mountPath": "/marks"}]
    volumes = [{"name": "marks", "hostPath": {"path": SCRATCH}}]
    spec = {"nodeName": host.name, "containers": [container], "volumes": volumes}
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "slow"}, "spec": spec}
    lab.kubectl("create", "-f", "-", stdin=json.dumps(pod))
    site.afterwards.callback(lab.kubectl, "delete", "pod", "slow", "--force", "--ignore-not-found")
    until(lambda: lab.kubectl("logs", "slow").stdout == "alive\n" and has_lock(host))

    host.sh("systemctl poweroff")
    try:
        until(lambda: "node is shutting down" in condition(lab.get("node", host.name))["message"], timeout=20)
        host.write(f"{SCRATCH}/seen", "")
    finally:
        until(lambda: not host.is_on())
        host.power_on()
    assert host.exists(f"{SCRATCH}/done")  # it took longer than the five seconds that logind allows by default
    until(lambda: has_lock(host))
    assert warning(site, host)["status"] == "False"
    site.delete("--no-drain")


@pytest.mark.slow
def test_a_cap_by_another_package_is_named_until_it_is_mended(lab, site, host):
    set_delay(site, host, CAP, 30)
    report_now(host)
    told = site.create(host, "--shutdown-grace-period", "120s").stderr
    assert f"Graceful shutdown is off: the kubelet wants 120s, and {CAP} limits logind to 30s" in told
    until(lambda: "Failed to start node shutdown manager" in host.journal("kubelet", 999))
    assert not has_lock(host)
    assert CAP in site.hostward("host", "show", host.name).stdout
    assert CAP in until(lambda: site.events("ShutdownLimited", host.name))[0]

    mend = CAP.replace("/usr/lib", "/etc")
    assert f"in {mend}, run `{RELOAD}`, and restart the kubelet" in warning(site, host)["message"]
    set_delay(site, host, mend, 120)
    until(lambda: allowed(host) == 120)
    host.sh("kubeadm upgrade node; systemctl restart kubelet")
    until(lambda: has_lock(host))
    assert until(lambda: periods(lab, host)) == ("2m0s", "30s")
    until(lambda: warning(site, host)["status"] == "False")  # by the agent's own next report

    site.delete("--no-drain")
    assert (host.exists(mend), host.exists(KUBELETS)) == (True, False)


@pytest.mark.extended
def test_a_host_without_logind_joins_and_says_so(site, host):
    site.afterwards.callback(host.sh, "systemctl unmask --runtime systemd-logind; systemctl start systemd-logind")
    host.sh("systemctl mask --runtime --now systemd-logind")
    report_now(host)
    before = disk(host)
    assert "no systemd-logind" in site.create(host, "--version", "1.33.4").stderr
    site.delete("--no-drain")
    assert_as_before(host, before)


@pytest.mark.extended
def test_a_drop_in_that_a_kubelet_writes_over_under_cloud_config_is_put_back(site, host):
    set_delay(site, host, KUBELETS, 7)
    before = disk(host)
    turn_on = "sed -i 's/^shutdownGracePeriod:.*/shutdownGracePeriod: 50s/' /var/lib/kubelet/config.yaml"
    site.create(host, *site.cloud_config(JOIN, turn_on, "systemctl restart kubelet", files=[site.join_file(host.name)]))
    until(lambda: allowed(host) == 50)
    site.delete("--no-drain")
    assert_as_before(host, before)
    until(lambda: allowed(host) == 7)


@pytest.mark.extended
def test_logind_reads_the_samples_as_the_agent_does(site, host):
    path = "/run/systemd/logind.conf.d/sample.conf"
    set_delay(site, host, path, 1)

    def load(content, seconds):
        host.write(path, content)
        host.sh(RELOAD)

        def agrees():
            assert allowed(host) == seconds, content
            return True

        until(agrees, timeout=10)

    for content, seconds in SAMPLES:
        if allowed(host) == seconds:  # or the reload would not show
            load("[Login]\nInhibitDelayMaxSec=1\n", 1)
        load(content, seconds)


@pytest.mark.extended
def test_the_machines_period_wins_over_any_of_the_clusters_and_a_later_cap_is_told(lab, site, host):
    def configure(text):
        patch = json.dumps({"data": {"kubelet": text}})
        lab.kubectl("patch", "configmap", "kubelet-config", "-n", "kube-system", "--type=merge", "-p", patch)

    usual = lab.get("configmap", "kubelet-config", "-n", "kube-system")["data"]["kubelet"]
    site.afterwards.callback(configure, usual)
    by_priority = "shutdownGracePeriodByPodPriority: [{priority: 0, shutdownGracePeriodSeconds: 9}]\n"
    configure(f"{usual}{by_priority}featureGates: {{GracefulNodeShutdown: false}}\n")
    site.create(host, "--shutdown-grace-period", "45s", "--version", "1.33.4")
    until(lambda: has_lock(host))
    assert until(lambda: periods(lab, host)) == ("45s", "15s")

    set_delay(site, host, CAP, 30)
    until(lambda: allowed(host) == 30)
    report_now(host)
    until(lambda: warning(site, host)["reason"] == "Capped")
    site.delete("--no-drain")

    configure(usual + by_priority)
    site.create(host, "--shutdown-grace-period", "0s")
    assert until(lambda: periods(lab, host)) == ("0s", "0s")
    assert (has_lock(host), warning(site, host)["status"]) == (False, "False")
    site.delete("--no-drain")
