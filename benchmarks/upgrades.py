"""Measures an upgrade of three lab workers, and the cost of a plan as the cluster grows."""

import time

from benchmarks.by_hand import delete_pods, start_pods
from benchmarks.measuring import Result, medians, timed
from hostward.hub.features.upgrades.members import list_members
from hostward.hub.features.upgrades.plan import make_plan
from hostward.hub.features.upgrades.preflight import Survey
from hostward.lab import images
from tests.support.lab import running_lab
from tests.support.upgrade_world import NEW, OLD, World

UPGRADE = """\
for program in kubeadm kubelet; do
    curl -fsS -o /usr/local/bin/$program.new {files}/$program
    echo "$(curl -fsS {files}/$program.sha256 | cut -c1-64)  /usr/local/bin/$program.new" | sha256sum -c --quiet
    chmod 755 /usr/local/bin/$program.new
done
mv /usr/local/bin/kubeadm.new /usr/local/bin/kubeadm
kubeadm upgrade node
mv /usr/local/bin/kubelet.new /usr/local/bin/kubelet
systemctl restart kubelet
"""


def three_workers():
    with running_lab(hosts=3) as lab:
        figure, baseline = medians(3, lambda: _round(lab, _by_hostward), lambda: _round(lab, _by_script))
    return [Result("upgrade of three workers", figure, baseline, 1.25 * baseline, "s", "1.25 x baseline")]


def planning():
    large, small = medians(15, _planner(5000), _planner(500))
    return [Result("plan for 5,000 nodes", large * 1000, small * 1000, 12_000 * small, "ms", "12 x 500 nodes")]


def _round(lab, upgrade):
    """Time one upgrade of three new nodes, which run three pods."""
    lab.hostward("machine", "create", "--cluster", "lab", "--count", "3", "--version", OLD)
    lab.kubectl("create", "deployment", "web", f"--image={images.BUSYBOX}", "--replicas=3", "--", "/pause")
    lab.kubectl("rollout", "status", "deployment/web", "--timeout=2m")
    seconds = timed(upgrade, lab)
    assert lab.kubectl("get", "nodes", "-o", "jsonpath={..kubeletVersion}").stdout.split() == [NEW] * 3
    lab.kubectl("delete", "deployment", "web", "--cascade=foreground")
    lab.hostward("upgrade", "delete", "bench", "--yes")
    machines = [each["metadata"]["name"] for each in lab.hostward_json("machine", "list")]
    lab.hostward("machine", "delete", *machines, "--no-drain", "--yes")
    return seconds


def _by_hostward(lab):
    lab.hostward("upgrade", "start", NEW, "--name", "bench", "--notice-period", "0s")


def _by_script(lab):
    for host in lab.hosts:
        node = f"node/{host.name}"
        _try_a_pod(lab, host)
        lab.kubectl("drain", node, "--ignore-daemonsets")
        host.sh(UPGRADE.format(files=f"{lab.mirror_url}/{NEW}/bin/linux/{images.architecture()}"))
        lab.kubectl("wait", node, f"--for=jsonpath={{.status.nodeInfo.kubeletVersion}}={NEW}")
        lab.kubectl("wait", node, "--for=condition=Ready")
        _try_a_pod(lab, host)
        lab.kubectl("uncordon", node)


def _try_a_pod(lab, host):
    start_pods(lab.kubectl, [host.name])
    delete_pods(lab.kubectl)


def _planner(count):
    world = World(workers=count - 3, planes=3, waves=[{"size": 1}, {"size": "10%"}], maxUnavailable="5%")
    resources = world.resources()

    def plan():
        began = time.process_time()
        made = make_plan(world.upgrade, list_members(*resources), world.api, world.releases, Survey(), world.now)
        assert len(made.order) == count
        return time.process_time() - began

    return plan
