# Notes which runtime the node really uses, before the clean-up removes the node's configuration.
# If the node was never configured, the install's note stays. Follows node.sh and images.sh, in the same shell.
# Given: $record, and $rancher_socket.
if [ ! -e "$runtime_note" ]; then # an adopted node, or one that release 0.1.0 installed
    distribution=$(distribution_of_node)
    [ -n "$distribution" ] || exit 0
    mkdir -p -m 700 "$notes" || exit
    [ ! -s "$record/entries.jsonl" ] || touch -r "$record/name.json" "$images_since" || exit
    if [ "$distribution" = kubeadm ]; then usual=$containerd_socket; else usual=$rancher_socket; fi
    note_runtime "$distribution" "$usual" || exit
fi
read -r distribution _ <"$runtime_note" || exit 0
# Prints the endpoints that the node's files name. The first is in effect.
configured_endpoints() {
    if [ "$distribution" = kubeadm ]; then
        set -- /etc/default/kubelet /etc/sysconfig/kubelet \
            /var/lib/kubelet/kubeadm-flags.env /var/lib/kubelet/instance-config.yaml /var/lib/kubelet/config.yaml
    else
        set -- "/var/lib/rancher/$distribution/agent/etc/crictl.yaml"
    fi
    grep -hsv '^ *#' "$@" | tr -d "\"'" |
        sed -nE 's,.*(runtime-endpoint|containerRuntimeEndpoint)[=: ]+((unix://)?/[^ ]+).*,\2,p'
}
endpoint=$(configured_endpoints | head -n 1)
[ -z "$endpoint" ] || note_runtime "$distribution" "$endpoint"
