# Checks what every install needs: no other node on the host, its ports, and a place for its programs.
first_of() {
    for found; do [ ! -e "$found" ] || return 0; done
    return 1
}
needs_port() { ! port_in_use "$1" || lack "Port $1 is in use, and $2 needs it. Stop the program that this shows: ss -ltnp sport = :$1"; }
# The user's kubeadm configuration may waive a check of kubeadm's, and then it is not made here either.
is_waived() { case " $waived " in *" $1 "* | *" all "*) ;; *) return 1 ;; esac; }

[ "$(id -u)" = 0 ] || lack "The agent does not run as root. Paste the line of \`hostward token create\` as root."
[ -d /run/systemd/system ] || lack "systemd is not running. Boot the host with systemd."

# A join would write over these, and clean-up could not tell them from its own.
set -- /etc/kubernetes/kubelet.conf /var/lib/kubelet/config.yaml /var/lib/kubelet/pki/kubelet-client-*
remove_node="kubeadm reset"
if [ "$distribution" != kubeadm ]; then
    data=/var/lib/rancher/$distribution remove_node=$distribution-uninstall.sh
    set -- "$@" "$data/agent/kubelet.kubeconfig" "$data/server/token" "$data/server/db"
elif [ -n "$control_plane" ]; then
    set -- "$@" /etc/kubernetes/admin.conf /etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml
fi
[ -z "$built_in" ] || set -- "$@" /etc/kubernetes/pki/ca.crt /etc/kubernetes/bootstrap-kubelet.conf
is_node=yes
if first_of "$@"; then
    lack "It is a node already, or was one: $found is there. Adopt it with \`hostward machine adopt\`, or erase it: $remove_node"
elif port_in_use 10250; then
    lack "Port 10250 is in use, so a kubelet may be running. Stop the program that this shows: ss -ltnp sport = :10250"
elif grep -qs kubepods /proc/[0-9]*/cgroup; then
    lack "Pods of another cluster are running. Remove them: crictl rmp --all --force"
else
    is_node=
fi
[ -n "$is_node" ] || [ -z "$proxy_port" ] || needs_port "$proxy_port" "the proxy to the cluster's API"
if [ -z "$is_node" ] && [ -n "$local_etcd" ]; then
    [ ! -e /var/lib/etcd/member ] ||
        lack "/var/lib/etcd holds the data of another etcd. Move it away: mv /var/lib/etcd /var/lib/etcd.old"
    for port in 2379 2380; do needs_port $port "the control plane's etcd"; done
fi
if [ -z "$is_node" ] && [ -n "$built_in" ] && [ -n "$control_plane" ]; then
    for port in 6443 10257 10259; do is_waived port-$port || needs_port $port "the control plane"; done
    cpus=$(nproc) memory=$(awk '/^MemTotal:/ { print int($2 / 1024) }' /proc/meminfo)
    waive="name it in ignorePreflightErrors of --kubeadm-config"
    is_waived numcpu || [ "$cpus" -ge 2 ] ||
        lack "It has 1 processor, and kubeadm's check NumCPU wants 2 for a control plane. Add one, or $waive."
    is_waived mem || [ "$memory" -ge 1700 ] ||
        lack "It has $memory MiB of memory, and kubeadm's check Mem wants 1700 for a control plane. Add more, or $waive."
fi

if [ -n "$only_if_missing" ]; then
    case $distribution in
    kubeadm) has_version kubeadm version -o short && has_version kubelet --version ;;
    *) has_version "$distribution" --version ;;
    esac && binaries=
fi
nearest_folder() { if [ -d "$1" ]; then echo "$1"; else nearest_folder "$(dirname "$1")"; fi; }
is_writable() { for each; do [ -w "$(nearest_folder "$each")" ] || return 1; done; }
if [ -n "$binaries" ]; then
    place=$(nearest_folder "$binaries")
    free=$(df -Pk "$place" 2>/dev/null | { read -r _; read -r _ _ _ kib _; echo "$kib"; })
    # runc goes into /usr/local/sbin, and an upgrade keeps its files in /usr/local/lib.
    case $binaries in
    /usr/local/*) top=/usr/local folders="$binaries /usr/local/sbin /usr/local/lib" ;;
    *) top=$binaries folders=$binaries ;;
    esac
    if ! is_writable $folders; then
        copy=/var/$(echo "${top#/}" | tr / -)
        lack "$top is read-only, and the node's programs go there. Mount a writable copy on it, also in /etc/fstab:" \
            "cp -a $top $copy && mount --bind $copy $top"
    elif [ "${free:-307200}" -lt 307200 ]; then
        lack "$binaries has $((free / 1024)) MiB free, and needs 300. Make room; this shows what takes it: du -xh -d 2 $(df -P "$place" | awk 'NR == 2 { print $6 }')"
    fi
fi
if [ -n "$uses_default_plugin_folder" ] && ! is_writable /usr/libexec/kubernetes/kubelet-plugins/volume/exec; then
    [ -z "$servers" ] && where=--kubeadm-config || where="the cluster's ConfigMap kubeadm-config"
    lack "/usr/libexec is read-only, and the controller manager needs a folder there. In $where, give" \
        "controllerManager.extraArgs the flag flex-volume-plugin-dir, with a folder such as /opt/libexec/kubernetes"
fi
[ ! -e /sys/fs/selinux/enforce ] || needs_program restorecon "to label the node's files for SELinux" policycoreutils
