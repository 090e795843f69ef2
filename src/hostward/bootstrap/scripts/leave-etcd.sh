# Removes this node's etcd member. A member that just vanishes still counts towards the quorum, which breaks a cluster
# of two. Cluster API removes only the members of Machines that have a Node. The last member stays, and the
# cluster may be gone, so this may do nothing.
ask_etcd() {
    curl -q -sf -m 8 --noproxy '*' --cacert /etc/kubernetes/pki/etcd/ca.crt --cert /etc/kubernetes/pki/etcd/healthcheck-client.crt \
        --key /etc/kubernetes/pki/etcd/healthcheck-client.key --data "$2" --url "https://127.0.0.1:2379/v3/cluster/member/$1"
}
# kubeadm needs the API, and this node's pods in it, which a node that has just joined may lack. So etcd is asked first.
# It refuses for a few seconds after a join.
leave_through_own_member() {
    leave_until=$(($(date +%s) + 20))
    while members=$(ask_etcd list '{}' 2>/dev/null); do
        [ "$(echo "$members" | tr , '\n' | grep -c '"peerURLs"')" != 1 ] || return 0
        own_member=$(echo "$members" | sed -n 's/.*"member_id": *"\([0-9]*\)".*/\1/p')
        [ -n "$own_member" ] && [ "$(date +%s)" -lt $leave_until ] || break
        ask_etcd remove "{\"ID\": \"$own_member\"}" >/dev/null && return
        sleep 1
    done
    return 1
}
data=$(sed -n 's/^ *- --data-dir=//p' /etc/kubernetes/manifests/etcd.yaml 2>/dev/null)
if [ -d "$data" ] && ! leave_through_own_member && [ -f /etc/kubernetes/admin.conf ]; then
    # kubeadm would also empty the data folder, while etcd runs and with any files that the host's owner has there.
    without_proxy env as_caller="$(in_own_domain)" timeout -k 2 30 unshare --mount sh -ec '
        $as_caller mount -n -t tmpfs hidden "$0"
        [ ! -d /var/lib/etcd ] || $as_caller mount -t tmpfs hidden /var/lib/etcd
        exec kubeadm reset phase remove-etcd-member' "$data" ||
        echo "This node may still be a member of its cluster's etcd."
fi
