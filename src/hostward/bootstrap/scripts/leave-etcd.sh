# Removes this node's etcd member. A member that just vanishes still counts towards the quorum, which breaks a cluster
# of two. Cluster API removes only the members of Machines that have a Node. kubeadm keeps the last member, and the
# cluster may be gone, so this may do nothing.
data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null)
if [ -d "$data" ] && [ -f /etc/kubernetes/admin.conf ]; then
    # kubeadm would also empty the data folder, while etcd runs and with any files that the host's owner has there.
    without_proxy env as_caller="$(in_own_domain)" timeout -k 2 30 unshare --mount sh -ec '
        $as_caller mount -n -t tmpfs hidden "$0"
        [ ! -d /var/lib/etcd ] || $as_caller mount -t tmpfs hidden /var/lib/etcd
        exec kubeadm reset phase remove-etcd-member' "$data" ||
        echo "This node may still be a member of its cluster's etcd."
fi
