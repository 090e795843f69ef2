# $home lists what Hostward has brought, so that clean-up removes that and no more.
home=/var/lib/hostward-runtime
# Of several runtimes the first is meant: Docker and others bring a containerd, but nobody has the other two by chance.
cri_sockets() {
    for socket in /run/crio/crio.sock /run/cri-dockerd.sock /run/containerd/containerd.sock; do
        [ ! -S $socket ] || echo unix://$socket
    done
}
runtime_runs() { [ -n "$(cri_sockets)" ]; }
has_runtime() {
    runtime_runs || command -v containerd >/dev/null || command -v crio >/dev/null || command -v dockerd >/dev/null
}
has_runc() { command -v runc >/dev/null || command -v crun >/dev/null || { has_runtime && ! command -v containerd >/dev/null; }; }
cni_folder() {
    named=$(sed -n "s/^ *bin_dirs* *= *\[* *[\"']\(\/[^\"']*\).*/\1/p" /etc/containerd/config.toml 2>/dev/null | head -n 1)
    echo "${named:-/opt/cni/bin}"
}
has_plugins() {
    folder=$(cni_folder)
    for plugin in bridge host-local loopback portmap; do [ -x "$folder/$plugin" ] || return; done
}
swaps() { sed -n '2,$s/[[:space:]].*//p' /proc/swaps 2>/dev/null; }
