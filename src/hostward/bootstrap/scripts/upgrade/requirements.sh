# Follows config.sh and runtime.sh. Checks what the new version needs of this host and the hub cannot see. Each failure
# would otherwise come after the drain. Given: $refuses_cgroup_v1, $needs_containerd_2, $needs_kubelet_flags.
unmet() { echo "$1"; failed=yes; }
if [ -n "$refuses_cgroup_v1" ] && [ ! -e /sys/fs/cgroup/cgroup.controllers ]; then
    unmet "Kubernetes $version refuses cgroup v1. Boot this host with systemd.unified_cgroup_hierarchy=1."
fi
if [ -n "$needs_containerd_2" ] && cri_endpoint | grep -q containerd; then
    program=containerd
    [ ! -x "$staged/containerd/containerd" ] || program=$staged/containerd/containerd
    case $(version_of "$program") in
    1.*) unmet "Kubernetes $version needs containerd 2. This host's containerd is not one that the upgrade replaces, so upgrade it first." ;;
    esac
fi
if [ -n "$needs_kubelet_flags" ] && ! grep -qs -e '--' /var/lib/kubelet/kubeadm-flags.env; then
    unmet "kubeadm $version fails when /var/lib/kubelet/kubeadm-flags.env has no flags, as here. Upgrade to a later patch instead."
fi
[ -z "$failed" ]
