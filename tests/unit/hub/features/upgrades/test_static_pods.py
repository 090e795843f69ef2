"""What the plan says that kubeadm would change, on the real kubeadm's manifests."""

import msgspec
import pytest
import yaml

from hostward.bootstrap.upgrade import Cluster
from hostward.hub.features.upgrades.static_pods import StaticPod, changes_to
from tests.support.static_pods import CONFIG, EDITS, with_no_edit, written_by, written_for
from tests.support.upgrade_world import NEW, OLD, World

pytestmark = pytest.mark.integration


def mirror_pod(text):
    pod = yaml.safe_load(text)
    pod["spec"]["nodeName"] = "c1"
    return msgspec.convert(pod, StaticPod)


def plan_for(manifests, patched=(), **spec):
    pods = [mirror_pod(text) for text in manifests]
    return World(planes=1, **spec).plan(cluster=Cluster(CONFIG), static_pods=pods, patched=patched)


@pytest.mark.parametrize("version", [OLD, NEW])
def test_it_sees_no_change_in_what_kubeadm_itself_wrote(version):
    assert [changes_to(mirror_pod(text), Cluster(CONFIG)) for text in written_by(version).values()] == [[]] * 4


def test_the_mount_that_kubeadm_makes_for_a_configured_plugin_folder_is_no_edit():
    flag = {"name": "flex-volume-plugin-dir", "value": "/opt/libexec/kubernetes/kubelet-plugins/volume/exec/"}
    configuration = CONFIG | {"controllerManager": {"extraArgs": [flag]}}
    pod = mirror_pod(written_for(configuration, OLD)["kube-controller-manager"])
    assert changes_to(pod, Cluster(configuration)) == []
    assert f"removes the mount {flag['value']}" in [each.change for each in changes_to(pod, Cluster(CONFIG))]


@pytest.mark.parametrize("edit", [name for name, (_, _, planned, _) in EDITS.items() if planned])
def test_an_edit_stops_it_unless_a_patch_may_keep_it_or_its_loss_is_consented_to(edit):
    before, after, planned, _ = EDITS[edit]
    edited = [written_by(OLD)["kube-apiserver"].replace(before, after)]
    (stop,) = plan_for(edited, patched=["etcd"]).stops
    assert (stop.reason, planned in stop.message, "hunter2" in stop.message) == ("StaticPodEdited", True, False)
    for plan in plan_for(edited, patched=["kube-apiserver"]), plan_for(edited, discardEdits=True):
        assert (plan.stops, any(planned in each.message for each in plan.findings)) == ([], True)


def test_a_proxy_is_removed_with_a_note_and_the_new_images_are_listed():
    plan = plan_for(with_no_edit(OLD, NEW).values())
    assert (plan.stops, "ProxyRemoved" in [each.reason for each in plan.findings]) == ([], True)
    assert {(each.component, each.change) for each in plan.changes} >= {
        ("kube-scheduler", "removes the variable HTTPS_PROXY"),
        ("kube-apiserver", f"changes the image's tag from {OLD} to {NEW}"),
        ("etcd", "changes the image's tag from 3.5.30-0 to 3.6.x"),
    }


def test_a_configuration_that_cannot_be_read_is_said_to_be_unchecked():
    findings = World(planes=1).plan(cluster=Cluster()).findings
    assert any(each.reason == "NotChecked" and "undo any edit" in each.message for each in findings)
