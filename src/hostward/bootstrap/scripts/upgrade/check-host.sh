# Checks that kubeadm can upgrade this host, and removes what earlier upgrades had staged.
[ -f /etc/kubernetes/kubelet.conf ] || { echo "kubeadm did not make this node. Upgrade it with a script."; exit 1; }
runs=$(systemctl show --value -p ExecStart kubelet.service | sed -n 's/^{ path=\([^ ]*\) .*/\1/p')
case $runs in
kubelet | "$bin/kubelet") ;;
*) echo "Its kubelet is ${runs:-not a service}, not $bin/kubelet. If a package owns it, upgrade it with a script."; exit 1 ;;
esac
for other in "${stage%/*}"/*; do [ "$other" = "$stage" ] || rm -rf "$other"; done
! owns_containerd || needed=$((needed + runtime_needs))
[ ! -e "$stage/kubelet" ] || needed=64
for place in "$bin" /var/lib; do
    free=$(df -Pk "$place" | { read -r _; read -r _ _ _ kib _; echo "$kib"; })
    [ "$free" -ge $((needed * 1024)) ] || { echo "$place has $((free / 1024)) MiB free, and needs $needed."; exit 1; }
done
