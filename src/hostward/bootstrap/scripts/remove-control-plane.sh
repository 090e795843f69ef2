# Removes what a control plane keeps outside the watched folders. Follows leave-etcd.sh and remove-node.sh, in the same
# shell.

# Bootstrap data often copies the administrator's kubeconfig to where kubectl looks for it.
for copy in /.kube/config /root/.kube/config /home/*/.kube/config; do
    if [ -f "$copy" ] && cmp -s /etc/kubernetes/admin.conf "$copy"; then
        rm -f "$copy"
        rmdir "${copy%/*}" 2>/dev/null
    fi
done

# The cluster's configuration may put etcd's data anywhere. The preflight made sure that this install wrote the
# manifest.
case $data in
/*) grep -qs kubepods /proc/[0-9]*/cgroup || rm -rf "$data/member" || exit ;;
esac

# The record keeps a file that was there before, and kubeadm may have written over one.
rm -f /etc/kubernetes/super-admin.conf /etc/kubernetes/controller-manager.conf /etc/kubernetes/scheduler.conf
