"""The part of the demo in which a NetworkPolicy blocks traffic, in a cluster that the hub has made."""

import contextlib
import shlex
from collections.abc import Iterator

from hostward.lab import images, network
from hostward.lab.demo.session import DemoSession
from hostward.lab.processes import wait_for
from hostward.lab.service import Service

_POLICY = """\
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: only-the-frontend
spec:
  podSelector:
    matchLabels: {run: db}
  ingress:
  - from:
    - podSelector:
        matchLabels: {run: frontend}
"""
_PODS = {"db": "httpd -p 0.0.0.0:8080 -h /tmp; exec /pause", "frontend": "exec /pause", "other": "exec /pause"}


def enforce_a_policy(demo: DemoSession, cluster: str) -> None:
    """Run three pods in the cluster, and show that a policy lets only one of them connect to the database."""
    with _proxied_kubeconfig(demo, cluster) as kubeconfig:
        demo.say("The cluster enforces network policies from the start. Run a database and two other pods.")
        for name, script in _PODS.items():
            demo.kubectl("run", name, f"--image={images.BUSYBOX}", "--", "sh", "-c", script, kubeconfig=kubeconfig)
        demo.kubectl("wait", "--for=condition=Ready", "pods", *_PODS, "--timeout=3m", kubeconfig=kubeconfig)
        address = demo.read_cluster(kubeconfig, "get", "pod", "db", "-o", "jsonpath={.status.podIP}")

        def connect_from(pod: str) -> list[str]:
            script = f"nc -w 2 {address} 8080 -e true 2>/dev/null && echo {pod}: allowed || echo {pod}: blocked"
            return ["exec", pod, "--", "sh", "-c", script]

        def wait_until(pod: str, outcome: str) -> None:
            wait_for(lambda: outcome in demo.read_cluster(kubeconfig, *connect_from(pod)), f"{pod} is not {outcome}.")

        demo.say("With no policy, any pod can connect to the database.")
        wait_until("other", "allowed")
        demo.kubectl(*connect_from("other"), kubeconfig=kubeconfig)
        demo.say("This policy admits only the frontend.")
        demo.kubectl("apply", "-f", demo.save("policy.yaml", _POLICY), kubeconfig=kubeconfig)
        wait_until("other", "blocked")
        wait_until("frontend", "allowed")
        for pod in ("frontend", "other"):
            demo.kubectl(*connect_from(pod), kubeconfig=kubeconfig)
        demo.kubectl("delete", "pods", *_PODS, kubeconfig=kubeconfig)


@contextlib.contextmanager
def _proxied_kubeconfig(demo: DemoSession, cluster: str) -> Iterator[str]:
    """Run `cluster proxy` for the length of a block, and provide the path of a kubeconfig that leads through it."""
    port = str(network.free_ports("127.0.0.1").api)
    kubeconfig = f"manifests/{cluster}.kubeconfig"
    (demo.folder.path / "manifests").mkdir(exist_ok=True)
    demo.say("kubectl reaches a cluster behind NAT through the hub, by a proxy on this machine.")
    demo.hostward("cluster", "kubeconfig", cluster, "--file", kubeconfig, "--port", port)

    words = ("cluster", "proxy", cluster, "--port", port)
    demo.command(f"hostward {shlex.join(words)} &")
    proxy = Service(demo.folder, "cluster-proxy")
    started = proxy.start(demo.hub.command(*words))
    try:
        wait_for(lambda: f":{port}" in proxy.log.read_text(), f"the proxy does not listen. See {proxy.log}.", *started)
        yield kubeconfig
    finally:
        proxy.stop()
