"""The whole life of a cluster whose workers are two virtual machines with firewalld on, one with SELinux enforcing.

The control plane is a container, because two cores cannot emulate one beside the workers.

The tests are the stages of one scenario, and run in order. With `HOSTWARD_VM_LAB=FOLDER` the lab is made in that folder
and stays up afterwards, and a later run skips the stages that have passed there.
"""

import json
import os
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hostward.lab import kubeadm_settings
from tests.support.lab import HOSTWARD, Lab, new_lab_dir, run
from tests.support.lab_site import until
from tests.support.provisioned_cluster import FAST_RESTART_PATCHES, ProvisionedCluster
from tests.vm import host_state

pytestmark = [pytest.mark.vm, pytest.mark.timeout(3600)]

OLD, NEW = "1.33.4", "1.34.3"
CONTROL_PLANE, ENFORCING, PLAIN = "host-1", "vm-1", "vm-2"
ECHO_CLIENT_ADDRESS = (
    "mkdir -p /w/cgi-bin; printf '#!/bin/sh\\necho; echo $REMOTE_ADDR' >/w/cgi-bin/who; chmod +x /w/cgi-bin/who"
)

MAY_DIFFER = {
    r"sysctls: . kernel/ns_last_pid ": "It is the id of the newest process.",
    r"sysctls: . (fs/\w+/max_user_(watches|marks)|user/max_(fanotify_marks|inotify_watches)) ": (
        "The kernel works these out from its free memory at each boot, and one guest has had a power cut."
    ),
    r"units: - (lab-first-boot|systemd-machine-id-commit)\.service ": "They run only in a guest's first boot.",
    r"nftables: \+ table inet firewalld .* / chain \w+_trusted\w* \{( / jump \w+_trusted_\w+)?$": (
        "firewalld keeps the chains of a zone that has been used until it is reloaded. No rule leads to them."
    ),
}
"""Patterns of the lines of `host_state.differences` that are no fault, each with the reason."""


@pytest.fixture(scope="module")
def lab(can_run_vms):
    kept = os.environ.get("HOSTWARD_VM_LAB")
    path = Path(kept).resolve() if kept else new_lab_dir()
    try:
        run([*HOSTWARD, "lab", "up", "--dir", path, "--hosts", "1", "--bare", "--no-enrol"], timeout=900)
        lab = Lab(path)
        with ThreadPoolExecutor() as pool:
            list(pool.map(lambda name: lab.add_vm(name, firewalld=True, selinux=name == ENFORCING), (ENFORCING, PLAIN)))
        state_folder(lab).mkdir(exist_ok=True)
        yield lab
    finally:
        if not kept:
            run([*HOSTWARD, "lab", "down", "--dir", path])


@pytest.fixture
def shop(lab):
    return ProvisionedCluster(lab)


def state_folder(lab):
    """Return the folder for what one stage leaves to the next. `lab down` deletes it."""
    return lab.path / "state/test-vm"


STAGES = []


def stage(test):
    """Mark a test as the next stage. It is skipped if it has passed in this lab, or if the one before has not."""
    earlier = STAGES[-1:]
    STAGES.append(test.__name__)

    def staged(lab, shop):
        if (state_folder(lab) / test.__name__).exists():
            pytest.skip(f"it has passed in {lab.path}")
        if not all((state_folder(lab) / name).exists() for name in earlier):
            pytest.skip("the stage before it has not passed")
        test(lab, shop)
        (state_folder(lab) / test.__name__).touch()

    return staged


def on_both_guests(lab, action):
    """Return what `action(host)` gives, by the host's name."""
    with ThreadPoolExecutor() as pool:
        results = pool.map(action, (lab.host(ENFORCING), lab.host(PLAIN)))
        return dict(zip((ENFORCING, PLAIN), results, strict=True))


def assert_protections_are_on(lab):
    found = on_both_guests(lab, lambda host: host.sh("firewall-cmd --state; getenforce").split())
    assert found == {ENFORCING: ["running", "Enforcing"], PLAIN: ["running", "Disabled"]}


def has_joined(lab, name):
    tasks = (lab.hub_get("hosttasks") or {"items": []})["items"]
    installs = [task for task in tasks if (task["spec"]["host"], task["spec"]["action"]) == (name, "Install")]
    phases = [task.get("status", {}).get("phase") for task in installs]
    if "Failed" in phases:
        pytest.fail(lab.hostward("why", name, check=False).stdout)
    return "Succeeded" in phases


def assert_pods_reach_each_other(shop):
    """A pod on each guest asks for the other by its Service's name, and is seen under its own address."""
    shop.kubectl("delete", "pods,services", "--selector=run", "--timeout=3m")
    script = f"{ECHO_CLIENT_ADDRESS}; httpd -p 0.0.0.0:80 -h /w; exec /pause"
    addresses = {name: shop.run_pod(name, name, script, minutes=10) for name in (ENFORCING, PLAIN)}
    for name in addresses:
        shop.kubectl("expose", "pod", name, "--port=80")
    for client, server in (ENFORCING, PLAIN), (PLAIN, ENFORCING):
        ask = ("exec", client, "--", "timeout", "20", "wget", "-qO-", f"http://{server}.default.svc/cgi-bin/who")
        assert until(lambda ask=ask: shop.kubectl(*ask).stdout.strip(), 300) == addresses[client]


@stage
def test_the_hosts_enrol(lab, shop):
    assert_protections_are_on(lab)
    # Debian's policy refuses a few things to Debian's own services at each boot. Those are not Hostward's.
    (state_folder(lab) / "denials.json").write_text(json.dumps(host_state.denials(lab.host(ENFORCING))))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda host: host.enrol(), lab.hosts))
    until(lambda: [each["status"]["phase"] for each in lab.hub_get("hosts")["items"]] == ["Available"] * 3, 300)
    (state_folder(lab) / "before.json").write_text(json.dumps(on_both_guests(lab, host_state.read)))
    on_both_guests(lab, lambda host: host.run("sync"))  # a real host was not installed a minute before its power cut


@stage
def test_a_cluster_is_made_although_a_worker_loses_its_power_just_after_it_has_joined(lab, shop):
    create = ["cluster", "create", shop.name, "--hosts", f"{CONTROL_PLANE},{ENFORCING},{PLAIN}", "--version", OLD]
    create += kubeadm_settings.write_settings(lab.folder)
    for name, text in FAST_RESTART_PATCHES.items():
        (lab.path / "kubeadm/patches" / name).write_text(text)
    lab.hostward(*create, "--no-wait")

    until(lambda: has_joined(lab, ENFORCING), 1800)
    lab.host(ENFORCING).power_cut()
    lab.host(ENFORCING).power_on()

    # A check may give up on a guest that is still booting. The same command then repeats it.
    until(lambda: lab.hostward(*create, "--timeout", "20m", timeout=1300), 1300)
    shop.log_in()
    shop.kubectl("wait", "nodes", "--all", "--for=condition=Ready", "--timeout=10m", timeout=700)
    assert sorted(shop.nodes()) == [CONTROL_PLANE, ENFORCING, PLAIN]
    assert on_both_guests(lab, lambda host: host.sh("swapon --show")) == {ENFORCING: "", PLAIN: ""}


@stage
def test_pods_reach_a_service_on_the_other_guest_by_its_name(lab, shop):
    assert_pods_reach_each_other(shop)
    assert_protections_are_on(lab)


@stage
def test_the_cluster_is_upgraded(lab, shop):
    flags = ("--cluster", shop.name, "--notice-period", "0s", "--evict-unmanaged-pods")
    lab.hostward("upgrade", "start", NEW, *flags, "--timeout", "45m", timeout=2800)
    assert [node["status"]["nodeInfo"]["kubeletVersion"] for node in shop.nodes().values()] == [f"v{NEW}"] * 3
    assert_pods_reach_each_other(shop)


@stage
def test_the_cluster_is_deleted_while_its_pods_run(lab, shop):
    lab.hostward("cluster", "delete", shop.name, "--timeout", "20m", timeout=1300)
    assert [each["status"]["phase"] for each in lab.hub_get("hosts")["items"]] == ["Available"] * 3


@stage
def test_each_guest_is_as_it_was_before_the_cluster(lab, shop):
    before = json.loads((state_folder(lab) / "before.json").read_text())
    after = on_both_guests(lab, host_state.read)
    unexplained = [
        f"{name} {line}"
        for name in before
        for line in host_state.differences(before[name], after[name])
        if not any(re.match(pattern, line) for pattern in MAY_DIFFER)
    ]
    assert not unexplained, "\n".join(unexplained)


@stage
def test_selinux_has_refused_nothing_to_hostward_or_the_cluster(lab, shop):
    debians_own = json.loads((state_folder(lab) / "denials.json").read_text())
    assert debians_own, "no denial was found at all, so the journal may not be getting them"
    debians_own["iptables_t urandom_device_t:chr_file read"] = "The policy refuses this to nft, whoever runs it."
    ours = [line for kind, line in host_state.denials(lab.host(ENFORCING)).items() if kind not in debians_own]
    assert not ours, "\n".join(ours)
