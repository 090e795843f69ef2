# Follows config.sh. Makes sure that the runtime has every image that this node will need, so that a failed pull stops the
# upgrade before any drain. An image that is there is not pulled, so a site may load them in its own way.
# Given: $needed, a pattern for the names of a worker's images. On a control plane, kubeadm insists on all of its list.
[ ! -f $manifests/kube-apiserver.yaml ] || needed='[^/]+'
if [ -z "$config_api" ]; then
    # Without the cluster's configuration, only the images that have the cluster's version are certain.
    repository=$(sed -n 's,^ *image: \(.*\)/kube-apiserver:.*,\1,p' $manifests/kube-apiserver.yaml 2>/dev/null)
    [ -n "$repository" ] || { echo "NotChecked: the hub may not read the ConfigMap kubeadm-config."; exit 0; }
    config_api=$("$stage/kubeadm" config print init-defaults | sed -n '1s/^apiVersion: //p')
    cluster_config="imageRepository: $repository" needed='kube-.*'
fi
kubeadm_config "$version" >"$work/config.yaml"
"$stage/kubeadm" config images list --config "$work/config.yaml" >"$work/all" || exit
grep -E "/($needed):[^/]*\$" "$work/all" >"$work/images"

# The runtime is asked over the CRI, as the kubelet asks it, so that its mirrors, proxy and credentials apply. Few hosts
# have crictl, but both requests are gRPC messages that hold only the image's name, and curl can send those.
socket=$(cri_endpoint)
varint() { if [ "$1" -lt 128 ]; then printf '\\%03o' "$1"; else printf '\\%03o\\%03o' $(($1 % 128 + 128)) $(($1 / 128)); fi; }
ask_runtime() {
    printf "\\012$(varint ${#2})%s" "$2" >"$work/name"
    { printf "\\012$(varint "$(wc -c <"$work/name")")" && cat "$work/name"; } >"$work/message"
    size=$(wc -c <"$work/message")
    : >"$work/answer"
    { printf "\\0\\0\\0$(printf '\\%03o\\%03o' $((size / 256)) $((size % 256)))" && cat "$work/message"; } |
        curl -q -sS --http2-prior-knowledge --unix-socket "${socket#unix://}" -H 'Content-Type: application/grpc' -H 'TE: trailers' \
            --data-binary @- -D "$work/headers" -o "$work/answer" "http://localhost/runtime.v1.ImageService/$1" 2>"$work/error"
}
# An answer of only its five-byte frame says that there is no such image.
has_image() { ask_runtime ImageStatus "$1"; [ "$(wc -c <"$work/answer")" -gt 5 ]; }
pull() {
    for pause in 0 1 3; do
        sleep $pause
        ask_runtime PullImage "$1"
        cause=$(sed -n 's/^grpc-message: //p' "$work/headers" 2>/dev/null | tr -d '\r'; cat "$work/error")
        ! has_image "$1" || return 0
    done
    return 1
}

: >"$work/missing"
if curl -q --version 2>/dev/null | grep -qw HTTP2; then
    for image in $(cat "$work/images"); do
        if has_image "$image"; then
            echo "The host has $image."
        elif pull "$image"; then
            echo "Pulled $image."
        else
            echo "$image" >>"$work/missing"
            last_cause=$cause
        fi
    done
else
    # kubeadm's preflight also pulls only what is missing, but a worker gets the control plane's images too.
    "$stage/kubeadm" init phase preflight --config "$work/config.yaml" --ignore-preflight-errors all 2>&1 |
        grep 'WARNING ImagePull' >"$work/failures"
    for image in $(cat "$work/images"); do
        ! grep -F "image $image:" "$work/failures" >"$work/error" || { echo "$image" >>"$work/missing"; last_cause=$(cat "$work/error"); }
    done
fi

# The runtime is told of the new pause image only if it has that image.
grep '/pause:' "$work/images" | grep -vxF -f "$work/missing" >"$stage/pause"
flush "$stage/pause" "$stage"
[ -s "$work/missing" ] || exit 0
printf '%.400s\n' "$last_cause"
echo "Cannot pull $(paste -sd' ' "$work/missing")."
! ignores ImagePull || exit 0
echo "Put each image into the cluster's registry, or load it into this host's runtime."
exit 1
