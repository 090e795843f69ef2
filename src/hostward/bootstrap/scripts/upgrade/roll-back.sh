# Restores the binaries, the settings and the runtime from before the upgrade.
[ -d "$stage/old" ] || { echo "Nothing had been changed."; exit 0; }
restore_runtime || { echo "The old containerd did not come up."; exit 1; }
for name in kubeadm kubelet kubectl; do
    if [ -e "$stage/old/bin/$name" ]; then
        place "$stage/old/bin/$name" "$bin/$name"
    elif cmp -s "$stage/$name" "$bin/$name"; then
        rm "$bin/$name"
    fi
done
# kubeadm writes into these files, so each must be a copy and never a link.
for kept in "$stage"/old/config/*; do
    file=/var/lib/kubelet/${kept##*/}
    cmp -s "$kept" "$file" || { cp -p "$kept" "$file.new" && flush "$file.new" && mv -f "$file.new" "$file"; } || exit
    relabel "$file"
done
flush /var/lib/kubelet
# A new instance-config.yaml stays: kubeadm 1.34 has moved the CRI socket there from the Node, and a retry needs it.
restart_kubelet
