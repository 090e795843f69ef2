# Functions that end the processes of pods.
# Removing a pod kills it outright. A pod with a control plane's virtual address, such as kube-vip, releases the address
# only on SIGTERM, so end_pods sends that first.
pod_processes() { grep -ls kubepods /proc/[0-9]*/cgroup | cut -d/ -f3; }
end_pods() {
    kill $(pod_processes) 2>/dev/null
    for _ in 1 2 3 4 5 6 7 8; do
        [ -z "$(pod_processes)" ] || sleep 1
    done
}
# When the kubelet stops while a container is starting, containerd can be left with a task that its CRI plugin does not
# know. It then refuses for good to remove the pod ("cannot delete running task").
delete_leaked_tasks() {
    for task in $(ctr --connect-timeout 1s -n k8s.io tasks ls -q 2>/dev/null); do
        ctr --timeout 10s -n k8s.io tasks delete --force $task >/dev/null 2>&1
    done
}
# The same race can leave a process that containerd does not know at all. Stopping kubepods.slice ends it only under
# the systemd cgroup driver.
end_forgotten_processes() {
    containers=$(ctr --connect-timeout 1s -n k8s.io containers ls -q 2>/dev/null) && [ -z "$containers" ] || return 0
    for _ in 1 2 3 4 5; do
        [ -z "$(pod_processes)" ] || { kill -KILL $(pod_processes) 2>/dev/null; sleep 1; }
    done
}
# containerd 2 leaves a pod's shim running for good if the pause process ends before the pod's containers do.
end_leaked_shims() {
    for name in $(grep -lsx containerd-shim /proc/[0-9]*/comm); do
        process=${name%/comm}
        tr "\0" " " <$process/cmdline | grep -q -e "-namespace k8s.io " || continue
        grep -qs "^PPid:[[:space:]]*${process#/proc/}\$" /proc/[0-9]*/status || kill -KILL ${process#/proc/} 2>/dev/null
    done
}
