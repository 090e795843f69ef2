#!/lib/pause/busybox sh
# Holds a pod's namespaces open. It must end on TERM, or a power-off hangs; and answer -v, which kubeadm's upgrade asks.
[ "$1" = -v ] && exit 0
trap 'exit 0' TERM INT
while :; do
    /lib/pause/busybox sleep 86400 &
    wait
done
