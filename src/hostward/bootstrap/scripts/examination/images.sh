# Functions for the images in containerd's Kubernetes namespace. wire/examination.py describes the notes.
# Given: $notes, and $claim if the hub knows whose node it is.
image_list=$notes/images
images_since=$notes/images.since
images_left=$notes/images.left
runtime_note=$notes/runtime
node_ran=$notes/runtime.used
containerd_socket=/run/containerd/containerd.sock
rancher_socket=/run/k3s/containerd/containerd.sock
ctr_images() { ctr --address $containerd_socket --connect-timeout 3s --timeout "$ctr_timeout" -n k8s.io images "$@" </dev/null; }
# Prints the name and the digest of each image. Fails if containerd does not answer.
list_images() {
    [ -S $containerd_socket ] && listing=$(ctr_images ls 2>/dev/null) || return 1
    printf '%s\n' "$listing" | awk 'NR > 1 { print $1, $3 }'
}
drop_image_notes() { rm -f "$image_list" "$image_list".* "$runtime_note" "$runtime_note".*; }
# The notes are about one claim. The hub remembers the images that an earlier claim has left.
drop_notes_of_other_claims() {
    [ -z "$claim" ] || [ "$(cat "$runtime_note.claim" 2>/dev/null)" = "$claim" ] || drop_image_notes
}
note_claim() {
    [ ! -s "$runtime_note.claim" ] || return 0
    mkdir -p -m 700 "$notes" && printf %s "$claim" >"$runtime_note.claim" && flush "$runtime_note.claim"
}
# note_runtime DISTRIBUTION ENDPOINT: writes only a change, so that a full disk does not stop a clean-up here.
note_runtime() {
    line="$1 $(printf %s "$2" | sed 's|^unix://||; s|^/var/run/|/run/|')"
    [ "$(cat "$runtime_note" 2>/dev/null)" != "$line" ] || return 0
    note_claim && printf '%s\n' "$line" >"$runtime_note.new" && flush "$runtime_note.new" &&
        mv "$runtime_note.new" "$runtime_note" && flush "$notes"
}
# note_usual_runtime DISTRIBUTION: notes the runtime that such a node takes by default. Needs runtime/detect.sh.
note_usual_runtime() {
    usual=$rancher_socket
    [ "$1" != kubeadm ] || usual=$(cri_sockets | head -n 1)
    note_runtime "$1" "${usual:-$containerd_socket}"
}
