# Prints a configuration for kubeadm that describes this node at the version in $1. The hub has read $cluster_config from
# the cluster, and taken its version out. $2, if given, stands in for it. Given: $config_api, $node, $patches.
manifests=/etc/kubernetes/manifests
cri_endpoint() {
    named=$(cd /var/lib/kubelet && sed -sn \
        -e 's/.*--container-runtime-endpoint=\([^ "]*\).*/\1/p' \
        -e 's/^containerRuntimeEndpoint: *"\{0,1\}\([^ "][^ "]*\).*/\1/p' \
        kubeadm-flags.env instance-config.yaml config.yaml 2>/dev/null | head -n 1)
    echo "${named:-unix:///run/containerd/containerd.sock}"
}
kubeadm_config() {
    # `kubeadm upgrade` takes the node's address from this annotation too. A worker has none, and needs none.
    endpoint=$(sed -n 's/.*kube-apiserver.advertise-address.endpoint: *//p' $manifests/kube-apiserver.yaml 2>/dev/null | tr -d "[]'\"")
    : "${endpoint:=192.0.2.1:6443}"
    cat <<END
${2-$cluster_config}
apiVersion: $config_api
kind: ClusterConfiguration
kubernetesVersion: $1
---
apiVersion: $config_api
kind: InitConfiguration
localAPIEndpoint: {advertiseAddress: "${endpoint%:*}", bindPort: ${endpoint##*:}}
nodeRegistration: {name: "$node", criSocket: "$(cri_endpoint)"}
END
    [ $# -gt 1 ] || [ ! -d "$patches" ] || printf "patches: {directory: '%s'}\n" "$(printf %s "$patches" | sed "s/'/''/g")"
}
ignores() { printf %s ",$ignored," | grep -qiE ",($1|all),"; }
# kubeadm must see no proxy, and the configuration may hold secrets.
forget_proxy
umask 077
work=$stage/work
rm -rf "$work" && mkdir -p "$work" || exit
trap 'rm -rf "$work"' EXIT
