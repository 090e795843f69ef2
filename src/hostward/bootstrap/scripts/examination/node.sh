# Looks for a node, whoever made it. Given: $node_keys, $kubelet_programs and $kubelet_port.
signs_of_node() {
    for key in $node_keys; do [ ! -f "$key" ] || printf '%s\n' "$key"; done
    for program in $kubelet_programs; do
        if grep -qsx "$program" /proc/[0-9]*/comm && port_in_use "$kubelet_port"; then echo "a running $program"; fi
    done
    if grep -qs kubepods /proc/[0-9]*/cgroup; then echo "running pods"; fi
}
# Prints kubeadm, k3s or rke2, or nothing if there is no node.
distribution_of_node() {
    case $(signs_of_node) in
    "") ;;
    *rke2*) echo rke2 ;;
    *k3s*) echo k3s ;;
    *) echo kubeadm ;;
    esac
}
