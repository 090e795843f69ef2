"""Measures the time from `machine create` to a checked node, and the agent's memory, on a lab host."""

import base64
import json
import secrets
import time

import yaml

from benchmarks.by_hand import KUBELET, delete_pods, reset, start_pods
from benchmarks.measuring import Result, medians, timed
from tests.support.lab import running_lab

SETTLE = 5

JOIN = """\
echo {discovery} | base64 -d >/run/discovery.conf
kubeadm join --discovery-file /run/discovery.conf --tls-bootstrap-token {token}
"""
# The same Python with the two libraries that any such agent needs, and a key in use.
FLOOR = """\
import asyncio, grpc, google.protobuf.descriptor_pool
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
Ed25519PrivateKey.generate().sign(b"")
print(open("/proc/self/status").read())
"""


def join_and_memory():
    with running_lab(hosts=1) as lab:
        host = lab.host("host-1")
        floor = _resident(host.run("/opt/hostward/current/bin/python3.12", "-I", "-c", FLOOR).stdout)
        fresh = _agent_memory(host)
        figure, baseline = medians(5, lambda: _by_hostward(lab), lambda: _by_script(lab, host))
        used = _agent_memory(host)
    return [
        Result("machine create to a checked node", figure, baseline, baseline + 1.5, "s", "baseline + 1.5 s"),
        Result("idle agent, newly enrolled", fresh, floor, 55, "MiB", "55 MiB"),
        Result("idle agent, after six installs", used, floor, 55, "MiB", "55 MiB"),
    ]


def _by_hostward(lab):
    seconds = timed(lab.hostward, "machine", "create", "bench", "--cluster", "lab")
    lab.hostward("machine", "delete", "bench", "--yes")
    return seconds


def _by_script(lab, host):
    token = f"{secrets.token_hex(3)}.{secrets.token_hex(8)}"
    cluster = yaml.safe_load(lab.cluster_kubeconfig.read_text())["clusters"][0]
    discovery = {
        "clusters": [cluster],
        "users": [{"name": "join", "user": {"token": token}}],
        "contexts": [{"name": "join", "context": {"cluster": cluster["name"], "user": "join"}}],
        "current-context": "join",
    }
    script = (KUBELET + JOIN).format(
        files=f"{lab.mirror_url}/v1.34.3/bin/linux/{host.sh('dpkg --print-architecture')}",
        address=host.address,
        discovery=base64.b64encode(json.dumps({"apiVersion": "v1", "kind": "Config", **discovery}).encode()).decode(),
        token=token,
    )
    secret = [
        *("create", "secret", "generic", f"bootstrap-token-{token[:6]}", "--type=bootstrap.kubernetes.io/token"),
        *(f"--from-literal=token-id={token[:6]}", f"--from-literal=token-secret={token[7:]}", "-n", "kube-system"),
        "--from-literal=usage-bootstrap-authentication=true",
        "--from-literal=auth-extra-groups=system:bootstrappers:kubeadm:default-node-token",
    ]

    def join():
        lab.kubectl(*secret)
        host.sh(script)
        while lab.kubectl("wait", "--for=condition=Ready", f"node/{host.name}", check=False).returncode:
            assert time.monotonic() < deadline, "the scripted node did not become Ready"
        start_pods(lab.kubectl, [host.name])
        delete_pods(lab.kubectl)

    deadline = time.monotonic() + 120
    seconds = timed(join)
    reset(lab, host)
    lab.kubectl("delete", "node", host.name)
    return seconds


def _agent_memory(host):
    time.sleep(SETTLE)
    return _resident(host.sh("cat /proc/$(systemctl show --property MainPID --value hostward-agent)/status"))


def _resident(status):
    return next(int(line.split()[1]) for line in status.splitlines() if line.startswith("VmRSS:")) / 1024
