# Names all that the host lacks, and changes nothing.
# Given: $distribution, $binaries (where programs will go, if any), $server (the API server, for a kubeadm join),
# $built_in, $tools (that its kubeadm insists on), $prepares, $has_artifacts (of a runtime), $allows_swap, $control_plane, $local_etcd, and $version if programs of that version on the host will do.
lacks=
lack() { lacks="$lacks$1
"; }
first_of() {
    for found; do [ ! -e "$found" ] || return 0; done
    return 1
}

[ "$(id -u)" = 0 ] || lack "The agent does not run as root."
[ -d /run/systemd/system ] || lack "systemd is not running."

# A join would write over these, and clean-up could not tell them from its own.
set -- /etc/kubernetes/kubelet.conf /var/lib/kubelet/config.yaml /var/lib/kubelet/pki/kubelet-client-*
if [ "$distribution" != kubeadm ]; then
    data=/var/lib/rancher/$distribution
    set -- "$@" "$data/agent/kubelet.kubeconfig" "$data/server/token" "$data/server/db"
elif [ -n "$control_plane" ]; then
    set -- "$@" /etc/kubernetes/admin.conf /etc/kubernetes/manifests/kube-apiserver.yaml /etc/kubernetes/manifests/etcd.yaml
fi
if first_of "$@"; then
    lack "It is a node already, or was one: $found is there."
elif port_in_use 10250; then
    lack "Port 10250 is in use, so a kubelet may be running."
elif grep -qs kubepods /proc/[0-9]*/cgroup; then
    lack "Pods of another cluster are running."
elif [ -n "$local_etcd" ]; then
    [ ! -e /var/lib/etcd/member ] || lack "/var/lib/etcd holds the data of another etcd."
    for port in 2379 2380; do
        ! port_in_use $port || lack "Port $port is in use, and the control plane's etcd needs it."
    done
fi

if [ -n "$version" ]; then
    case $distribution in
    kubeadm) has_version kubeadm version -o short && has_version kubelet --version ;;
    *) has_version "$distribution" --version ;;
    esac && binaries=
fi
if [ -n "$binaries" ]; then
    free=$(df -Pk "$binaries" 2>/dev/null | { read -r _; read -r _ _ _ kib _; echo "$kib"; })
    [ "${free:-307200}" -ge 307200 ] || lack "$binaries has $((free / 1024)) MiB free, and needs 300."
fi

if [ -n "$has_artifacts" ] && ! { has_runtime && has_plugins; }; then
    for tool in tar gzip; do command -v $tool >/dev/null || lack "It needs $tool, to unpack a container runtime."; done
fi
if [ -n "$built_in" ]; then
    if [ ! -S /run/crio/crio.sock ] && [ ! -S /run/cri-dockerd.sock ] &&
        grep -qs "^disabled_plugins.*[\"'.]cri[\"']" /etc/containerd/config.toml; then
        lack "/etc/containerd/config.toml disables containerd's CRI, as Docker's package does. Enable it."
    fi
    for tool in $tools; do command -v $tool >/dev/null || lack "It needs $tool, which this version of kubeadm asks for."; done
    if ! runtime_runs && { [ -z "$prepares" ] || has_runtime; }; then
        lack "No container runtime is running. Install and start containerd or CRI-O."
    elif ! runtime_runs && [ -z "$has_artifacts" ]; then
        lack "It has no container runtime, and nor has its release. Install containerd, or run again: hostward release add"
    fi
    if [ -z "$prepares" ]; then
        [ "$(cat /proc/sys/net/ipv4/ip_forward)" = 1 ] || lack "Forwarding is off. Set net.ipv4.ip_forward=1."
        [ -n "$allows_swap" ] || [ -z "$(swaps)" ] ||
            lack "Swap is on, and this cluster's kubelets refuse that. Turn it off, also in /etc/fstab."
    fi
fi
# This only asks whether anything answers. kubeadm checks who it is. Silence may be a cut that passes, and is waited out.
reaches_cluster() {
    end=$(($(date +%s) + 300))
    until said=$(LC_ALL=C curl -q -vsSgk -m 10 -o /dev/null --url "$server/livez" 2>&1); do
        case $?:$said in
        *"Connection refused"*) return 1 ;;
        7:* | 28:*) [ -z "$lacks" ] && [ "$(date +%s)" -lt $end ] || return 1 ;;
        *) return 1 ;;
        esac
        echo "hostward-wait: no answer from the cluster at $server"
        sleep 2
    done
}
if [ -n "$server" ] && command -v curl >/dev/null && ! reaches_cluster; then
    lack "It cannot reach the cluster at $server: $(printf '%s\n' "$said" | grep '^curl: ')"
fi

printf %s "$lacks"
[ -z "$lacks" ]
