# Follows files.sh, in the same shell. Clears away what an earlier cluster has left. Given: $pod_network.
(set +e && remove_pod_network_state)
other_cni_files | while read -r file; do
    mkdir -p $home/cni-files && mv "$file" $home/cni-files/ || exit
done
# Until the default pod network has written this file, an empty one keeps the runtime from starting pods on Podman's.
if [ "$pod_network" = Default ] && [ -n "$(ls /etc/cni/net.d 2>/dev/null)" ]; then
    : >>/etc/cni/net.d/05-hostward.conflist
fi
