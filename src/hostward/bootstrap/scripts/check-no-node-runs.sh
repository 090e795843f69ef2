# Checks that no node runs on the host, and prints what is left of one.
left=
left() { echo "$1"; left=yes; }

if grep -qsx kubelet /proc/[0-9]*/comm; then
    left "A kubelet is still running."
elif port_in_use 10250; then
    left "Port 10250 is in use, so a kubelet is still running, perhaps inside k3s or RKE2."
fi
if grep -qs kubepods /proc/[0-9]*/cgroup; then left "Pods are still running."; fi
[ -z "$left" ]
