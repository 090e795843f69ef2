"""A host's comparison of its static pods, run on a throw-away root with the real kubeadm."""

import shutil

import pytest

from hostward.bootstrap import upgrade as recipes
from tests.support.chroot_sandbox import ChrootSandbox
from tests.support.static_pods import CONFIG, kubeadm_of, written_for
from tests.support.upgrade_world import NEW

pytestmark = pytest.mark.integration


def test_the_flags_that_kubeadm_gave_a_pinned_etcd_are_no_edit_once_the_pin_is_removed(tmp_path):
    root, job = ChrootSandbox(tmp_path), recipes.Job("u", "mark", 1, "c1", NEW, 60)
    root.path(job.stage).mkdir(parents=True)
    root.path("/usr/local/bin").mkdir()
    shutil.copy(kubeadm_of(NEW), root.path(job.stage))
    root.path("/usr/local/bin/kubeadm").symlink_to(f"{job.stage}/kubeadm")
    manifests = written_for(CONFIG | {"etcd": {"local": {"imageTag": "3.5.26-0"}}}, NEW)
    root.write({f"/etc/kubernetes/manifests/{name}.yaml": text for name, text in manifests.items()})
    root.write({"/var/lib/kubelet/config.yaml": ""})
    task = recipes.prepare(job, recipes.Recipe((), cluster=recipes.Cluster(CONFIG)))
    (script,) = [step.run.script for step in task.steps if step.name == "compare the static pods"]

    code, output = root.run(script)
    assert (code, "- etcd command: --experimental-initial-corrupt-check=true" in output) == (0, True), output
    assert "cannot write them" not in output

    edited = manifests["etcd"].replace("notify-interval=5s", "notify-interval=9s")
    root.write({"/etc/kubernetes/manifests/etcd.yaml": edited})
    code, output = root.run(script)
    assert (code, "notify-interval=9s" in output.partition("would be lost:")[2]) == (1, True), output
