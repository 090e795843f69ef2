# Functions for the images in containerd's Kubernetes namespace. Given: $notes.
# $image_list has the images from before the install. $image_list.answered exists if containerd was running then.
image_list=$notes/images
containerd_socket=/run/containerd/containerd.sock
ctr_images() { ctr --address $containerd_socket --connect-timeout 3s --timeout "$ctr_timeout" -n k8s.io images "$@" </dev/null; }
# Prints the name and the digest of each image. Fails if containerd does not answer.
list_images() {
    [ -S $containerd_socket ] && listing=$(ctr_images ls 2>/dev/null) || return 1
    printf '%s\n' "$listing" | awk 'NR > 1 { print $1, $3 }'
}
