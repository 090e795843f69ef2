# Checks that no container and no kubelet key is left. Follows check-no-node-runs.sh, in the same shell.

# A stopped container still holds what its pod wrote.
if command -v kubeadm >/dev/null && command -v ctr >/dev/null && [ -d /run/containerd/io.containerd.grpc.v1.cri/sandboxes ]; then
    if ! containers=$(ctr --connect-timeout 3s -n k8s.io containers ls -q); then
        left "containerd does not answer, so its containers cannot be removed. Start it."
    elif [ -n "$containers" ]; then
        left "containerd still has containers of pods."
    fi
fi

for key in /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /var/lib/kubelet/pki/kubelet-client-*; do
    if [ -e "$key" ]; then left "$key is still there."; fi
done
[ -z "$left" ]
