# Checks what a node needs of the container runtime that the host has, or needs in order to be given one.
if [ -n "$has_artifacts" ] && ! { has_runtime && has_plugins; }; then
    for tool in tar gzip; do needs_program $tool "to unpack a container runtime"; done
fi
# containerd 2 and CRI-O tell the kubelet their cgroup driver, from Kubernetes 1.31 on. containerd 1 cannot.
check_cgroup_driver() {
    case $(containerd --version 2>/dev/null) in
    *" v1."* | *" 1."*) ;;
    *) [ -z "$kubelet_asks_runtime" ] || return 0 ;;
    esac
    settings=$(containerd config dump 2>/dev/null) || return 0
    driver=cgroupfs wanted=true
    ! echo "$settings" | grep -qi '^ *SystemdCgroup = true' || driver=systemd wanted=false
    [ $driver = "$cgroup_driver" ] ||
        lack "Its containerd uses the cgroup driver $driver and the kubelet uses $cgroup_driver, so pods would restart without end." \
            "Set SystemdCgroup = $wanted in runc's options in /etc/containerd/config.toml, then run: systemctl restart containerd"
}
socket=${cri_socket:-$(cri_sockets | head -n 1)}
case $socket in
"" | */containerd.sock)
    if [ -n "$built_in" ] && grep -qs "^disabled_plugins.*[\"'.]cri[\"']" /etc/containerd/config.toml; then
        lack "/etc/containerd/config.toml disables containerd's CRI, as Docker's package does. Run:" \
            "containerd config default | sed 's/SystemdCgroup = false/SystemdCgroup = true/' >/etc/containerd/config.toml" \
            "&& systemctl restart containerd"
    elif [ -n "$checks_cgroups" ] && has containerd; then
        check_cgroup_driver
    fi
    ;;
esac
if [ -n "$built_in" ]; then
    for tool in $tools; do
        case $tool in
        conntrack) needs_program conntrack "which this version of kubeadm asks for" conntrack conntrack-tools ;;
        *) needs_program $tool "which this version of kubeadm asks for" ;;
        esac
    done
    if runtime_runs; then
        note "The node would use the runtime at $socket."
    elif has_runtime; then
        has crio && unit=crio || unit=containerd
        lack "No container runtime is running. Run: systemctl enable --now $unit"
    elif [ -z "$prepares" ]; then
        lack "No container runtime is running. Leave out --no-prepare, or run: $(install_command containerd)"
    elif [ -z "$has_artifacts" ]; then
        lack "It has no container runtime, and nor has its release. Install containerd, or run again: hostward release add"
    else
        note "It has no container runtime. An install brings containerd."
    fi
fi
