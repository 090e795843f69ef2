#!/lib/pause/busybox sh
# Starts CoreDNS as kubeadm's Deployment does, with `-conf FILE`. The lab's CoreDNS is older than the cache plugin's
# `disable` lines in kubeadm's Corefile, so it reads a copy without them. /dev/shm is the pod's only writable folder.
set -eu
/lib/pause/busybox sed -E '/^[[:space:]]*disable (success|denial)/d' "$2" >/dev/shm/Corefile
exec /usr/local/bin/coredns -conf /dev/shm/Corefile
