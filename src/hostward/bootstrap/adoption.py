"""Builds the tasks that inspect a node which someone else installed, and that remove such a node on request."""

import re
from collections.abc import Iterable

import msgspec

from hostward.api.machines import Adopted
from hostward.bootstrap import steps
from hostward.bootstrap.distributions import KUBEADM
from hostward.wire import link_pb2 as pb

_PATHS = ("program", "kubeconfig", "data", "unit")
_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----([\sA-Za-z0-9+/=]{100,})-----END")
_CONTROL_PLANE = ("leave-etcd.sh", "runtime/detect.sh", "end-pods.sh", "remove-node.sh", "remove-control-plane.sh")


def inspect_node(authorities: Iterable[str]) -> pb.Task:
    """Build the task that describes the host's node. It fails unless the node trusts one of these CAs, given as PEM."""
    bodies = {"".join(body.split()) for text in authorities for body in _CERTIFICATE.findall(text)}
    script = steps.script("adopted/inspect.sh", authorities=" ".join(sorted(bodies)))
    return pb.Task(steps=[steps.run("look at the node", script, timeout=60, repeatable=True)])


def found_in(output: str) -> Adopted | None:
    """Parse the output of the task from `inspect_node`. Return None if it describes no node."""
    fields = dict(line.partition("=")[::2] for line in output.splitlines())
    paths = {name: fields[name][:1024] for name in _PATHS if fields.get(name)}
    try:
        return msgspec.convert({"distribution": fields.get("distribution"), "paths": paths}, Adopted)
    except msgspec.ValidationError:
        return None


def wipe(found: Adopted) -> list[pb.Step]:
    """Build the steps that remove an adopted node's keys and state.

    Nothing records what was installed with the node, so kubeadm's programs stay.
    """
    distribution = found.distribution
    data = found.paths.get("data", "")
    folders = ["/var/lib/cni", "/var/log/pods", "/var/log/containers"]
    if distribution == KUBEADM:
        remove = "systemctl disable kubelet.service 2>/dev/null\n" + steps.script(*_CONTROL_PLANE)
        remove += "rm -f /etc/cni/net.d/05-hostward.conflist\n"  # the agent wrote it, if the cluster is one of ours
        # A kubelet's root folder in another place may be shared with other things, so only its pods are removed.
        folders += ["/etc/kubernetes", "/var/lib/kubelet", *([f"{data}/pods"] if data else [])]
        check = steps.script("check-no-node-runs.sh", "check-node-gone.sh")
    else:
        remove = steps.script("end-pods.sh", "rancher-remove.sh", distribution=distribution)
        folders += ["/var/lib/kubelet", *([f"{data}/agent", f"{data}/server"] if data else [])]
        check = steps.script("check-no-node-runs.sh", "rancher-check-gone.sh", distribution=distribution)
    scripts = {
        "remove the node": remove,
        "remove its keys and state": steps.script("adopted/wipe.sh", folders="\n".join(folders)),
        "check that the node is gone": check,
    }
    return [steps.run(name, script, timeout=600, repeatable=True) for name, script in scripts.items()]
