# Functions for the images in containerd's Kubernetes namespace. Given: $notes.
# $image_list has the images from before the install. $image_list.answered exists if containerd was running then.
# If there is no list, $images_since may have the time of the install.
# $runtime_note has the node's distribution and the path of its runtime's socket. It stays while the team's images may.
image_list=$notes/images
images_since=$notes/images.since
runtime_note=$notes/runtime
containerd_socket=/run/containerd/containerd.sock
ctr_images() { ctr --address $containerd_socket --connect-timeout 3s --timeout "$ctr_timeout" -n k8s.io images "$@" </dev/null; }
# Prints the name and the digest of each image. Fails if containerd does not answer.
list_images() {
    [ -S $containerd_socket ] && listing=$(ctr_images ls 2>/dev/null) || return 1
    printf '%s\n' "$listing" | awk 'NR > 1 { print $1, $3 }'
}
# note_runtime DISTRIBUTION ENDPOINT: writes only a change, so that a full disk does not stop a clean-up here.
note_runtime() {
    line="$1 $(printf %s "$2" | sed 's|^unix://||; s|^/var/run/|/run/|')"
    [ "$(cat "$runtime_note" 2>/dev/null)" != "$line" ] || return 0
    printf '%s\n' "$line" >"$runtime_note.new" && flush "$runtime_note.new" &&
        mv "$runtime_note.new" "$runtime_note" && flush "$notes"
}
