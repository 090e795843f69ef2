# Notes which runtime the node really uses, before the clean-up removes the node's configuration.
# If the node was never configured, the install's note stays. Follows node.sh, images.sh and runtime/detect.sh.
# Given: $record, and $known_node with the distribution if the hub knows that the host has had a node.
drop_notes_of_other_claims
node=$(distribution_of_node)
node=${node:-$known_node}
# An adopted node, or one that release 0.1.0 installed, has no note. If a full disk keeps this from making one,
# remove-images.sh makes it later.
if [ ! -e "$runtime_note" ] && [ -n "$node" ] && note_usual_runtime "$node"; then
    # Only an install watches this folder. An adopted node's record, if it has one, dates from an upgrade.
    if grep -qsF '"type":"WatchedFolder","path":"/etc/kubernetes"' "$record/entries.jsonl"; then
        touch -r "$record/name.json" "$images_since" 2>/dev/null
    fi
fi
[ -e "$runtime_note" ] && read -r distribution _ <"$runtime_note" || exit 0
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
[ -z "$node$endpoint" ] || touch "$node_ran" 2>/dev/null
[ -z "$endpoint" ] || note_runtime "$distribution" "$endpoint"
