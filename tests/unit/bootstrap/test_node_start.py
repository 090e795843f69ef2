"""An install knows which of its steps starts the node, whatever the steps are named."""

import pytest

from hostward.bootstrap import tasks
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config
from hostward.bootstrap.kubelet import Kubelet

KUBELET = Kubelet("node", "v1.34.3", (), "hostward://node", "10.0.0.1")
DATA = b"#cloud-config\nbootcmd: [date]\nusers: [{name: ops}]\nwrite_files: [{path: /etc/own, content: x}]\n"


@pytest.mark.parametrize("again", [False, True])
def test_the_step_of_runcmd_starts_the_node_and_carries_its_removal(again):
    config = compile_cloud_config(DATA + b"runcmd: [kubeadm join]", ANY_HOST)
    for step in config.steps:
        step.name = "renamed"
    task = tasks.install(KUBELET, config, again=again, timeout=77)
    step = task.steps[tasks.node_start_step(task, config) - 1]
    assert "kubeadm join" in step.run.script
    assert (step.timeout_seconds, bool(step.undo)) == (77, True)


def test_data_without_runcmd_has_no_such_step():
    config = compile_cloud_config(DATA, ANY_HOST)
    assert tasks.node_start_step(tasks.install(KUBELET, config, again=False), config) == 0
