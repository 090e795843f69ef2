# Runs `kubeadm upgrade`. kubeadm rewrites the static pods and kube-proxy, so any proxy variables in them are removed.
forget_proxy
set -- upgrade "$verb"
[ "$verb" = node ] || set -- "$@" "$version" --yes
[ ! -d "$patches" ] || set -- "$@" --patches "$patches"
[ -z "$ignored" ] || set -- "$@" --ignore-preflight-errors "$ignored"
server=$(sed -n 's/^ *server: //p' /etc/kubernetes/kubelet.conf)
# This only asks whether anything answers. kubeadm checks who it is.
answers() { ! command -v curl >/dev/null || curl -q -sgk -m 5 -o /dev/null --url "$server/livez"; }
tries=0
while :; do
    if [ -n "$patient" ] && ! answers; then
        echo "Waiting for the API server at $server."
        until answers; do sleep 2; done
        tries=0
    fi
    "$stage/kubeadm" "$@" && break
    code=$? tries=$((tries + 1))
    # An API server that has just come back refuses its first requests.
    [ -n "$patient" ] && [ $tries -lt 3 ] || exit $code
    sleep 2
done
# Only kubeadm 1.35 removes this flag, which later kubelets refuse, and a worker may skip that version.
[ -z "$drops_pause_flag" ] || sed -i 's/ *--pod-infra-container-image=[^ "]*//' /var/lib/kubelet/kubeadm-flags.env || exit
# kubeadm syncs none of the manifests, certificates and kubelet settings that it has written.
sync -f /etc/kubernetes /etc/kubernetes/*/ /var/lib/kubelet
