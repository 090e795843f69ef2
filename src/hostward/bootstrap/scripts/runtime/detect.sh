# Functions that detect the host's container runtime. $home lists what Hostward has installed, for the clean-up.
home=/var/lib/hostward-runtime
# Prints the runtimes' sockets, preferred first. containerd is last, because Docker and other programs install it too.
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
