"""Provides the shell commands that a person would type without Hostward, for the baselines."""

import yaml

from hostward.lab import images

KUBELET = """\
for program in kubeadm kubelet; do
    curl -fsS -o /usr/local/bin/$program {files}/$program
    echo "$(curl -fsS {files}/$program.sha256 | cut -c1-64)  /usr/local/bin/$program" | sha256sum -c --quiet
    chmod 755 /usr/local/bin/$program
done
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/local/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --node-ip={address} $KUBELET_KUBEADM_ARGS
Restart=always
[Install]
WantedBy=multi-user.target
END
systemctl enable kubelet
"""
RESET = """\
systemctl disable --now kubelet
kubeadm reset phase cleanup-node
rm -rf /etc/kubernetes /var/lib/etcd /usr/local/bin/kubeadm /usr/local/bin/kubelet /etc/systemd/system/kubelet.service
systemctl daemon-reload
ip link delete cni0 2>/dev/null || :
rm -rf /var/lib/cni
"""


def reset(lab, host):
    """Remove a node that was made by hand. The hub keeps its host from teams until the agent has seen it go."""
    host.sh(RESET)
    lab.hub_kubectl("wait", f"host/{host.name}", "--for=jsonpath={.status.phase}=Available", "--timeout=90s")


def start_pods(kubectl, nodes):
    """Start one pod on each of the nodes, and wait until all are Ready."""
    container = {"name": "pause", "image": images.BUSYBOX, "args": ["/pause"]}
    pods = [
        {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": f"try-{node}", "labels": {"app": "try"}},
            "spec": {"nodeName": node, "containers": [container], "terminationGracePeriodSeconds": 0},
        }
        for node in nodes
    ]
    kubectl("create", "--validate=false", "-f", "-", stdin=yaml.safe_dump_all(pods))
    kubectl("wait", "--for=condition=Ready", "pods", "-l", "app=try", "--timeout=2m")


def delete_pods(kubectl):
    kubectl("delete", "pods", "-l", "app=try")
