# Stops the kubelet and removes its pods. The install may have failed anywhere, so any part may be missing, and only
# the check that follows decides.
systemctl stop kubelet.service 2>/dev/null
[ -z "$(ls /etc/kubernetes/manifests 2>/dev/null)" ] || end_pods
# kubeadm is used only to remove the pods from whichever runtime there is. It would also unmount and delete the owner's
# files in these folders, so it is shown empty folders. The undo record clears the real ones.
remove_pods() {
    without_proxy env as_caller="$(in_own_domain)" unshare --mount sh -ec '
        for folder in /etc/kubernetes /var/lib; do
            [ ! -d $folder ] || $as_caller mount -n -t tmpfs hidden $folder
        done
        exec kubeadm reset phase cleanup-node "$@"' sh "$@"
}
if command -v kubeadm >/dev/null; then
    # The runtime stops no pod unless its network can be taken down, and the pod network may have gone or lost its
    # cluster. So if the first try leaves pods, a network that has nothing to take down stands in for it.
    stand_in=/etc/cni/net.d/00-0-hostward-removal.conflist
    for pause in 0 1 2 4; do
        sleep $pause
        if runtime_runs; then for socket in $(cri_sockets); do remove_pods --cri-socket $socket; done; else remove_pods; fi
        # kubeadm does not see a pod that the runtime was still making when the kubelet stopped.
        [ -n "$(ctr --connect-timeout 1s -n k8s.io containers ls -q 2>/dev/null)" ] || grep -qs kubepods /proc/[0-9]*/cgroup || break
        delete_leaked_tasks
        [ ! -d /etc/cni/net.d ] || echo '{"cniVersion": "0.4.0", "name": "removal", "plugins": [{"type": "loopback"}]}' >$stand_in
    done
    rm -f $stand_in
fi
systemctl stop kubepods.slice 2>/dev/null
systemctl reset-failed kubelet.service 2>/dev/null
end_forgotten_processes
end_leaked_shims
# The pods' bridge keeps its address, and pods of a cluster with another range would then not start.
if [ -d /sys/class/net/cni0/brif ] && [ -z "$(ls /sys/class/net/cni0/brif)" ]; then
    ip link delete cni0
fi
# The record keeps a file that was there before, and the join may have written this cluster's keys over one.
rm -f /etc/kubernetes/kubelet.conf /etc/kubernetes/bootstrap-kubelet.conf /var/lib/kubelet/pki/kubelet-client-*
