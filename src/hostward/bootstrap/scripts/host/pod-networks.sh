# Functions that find and remove what pod networks and kube-proxy leave in the kernel. Until a reboot, those leftovers
# would break a new node. If the host runs such a network as a service of its own, its state is not a leftover.
runs_own_pod_network() { grep -qsxE 'flanneld|weaver|calico-felix|calico-node|cilium-agent|kube-router' /proc/[0-9]*/comm; }
pod_network_links() {
    ! runs_own_pod_network || return 0
    for link in cni0 flannel.1 flannel-v6.1 flannel-wg vxlan.calico vxlan-v6.calico cilium_host cilium_vxlan \
        weave vxlan-6784 kube-bridge kube-dummy-if kube-ipvs0 nodelocaldns; do
        [ ! -e /sys/class/net/$link ] || echo $link
    done
}
# The runtime takes the first file by name. Those of Podman and nerdctl are in use, and sort late.
other_cni_files() {
    case $pod_network in Default | Manifest) ;; *) return ;; esac
    for file in /etc/cni/net.d/*.conf /etc/cni/net.d/*.conflist /etc/cni/net.d/*.json; do
        [ ! -f "$file" ] || [ "$pod_network ${file##*/}" = "Default 05-hostward.conflist" ] || grep -qE 'podman|nerdctl' "$file" || echo "$file"
    done
}
# Removes the chains whose names match $1, and the rules that lead to them. A host may have nft, iptables or both.
remove_chains() {
    nft list tables 2>/dev/null | grep -E '^table ip6? (filter|nat|mangle|raw)$' | while read -r _ table; do
        nft -a list table $table 2>/dev/null | awk -v table="$table" -v names="^($1)" '
            $1 == "chain" { chain = $2; if (chain ~ names) { print "flush chain", table, chain; chains[chain] }; next }
            chain !~ names { for (i = 1; i < NF; i++) if ($i == "jump" && $(i + 1) ~ names) print "delete rule", table, chain, "handle", $NF }
            END { for (chain in chains) print "delete chain", table, chain }' | nft -f - 2>/dev/null
    done
    for tool in iptables ip6tables iptables-legacy ip6tables-legacy; do
        case $tool in *-legacy) grep -qs . /proc/net/ip_tables_names /proc/net/ip6_tables_names || continue ;; esac
        $tool-save 2>/dev/null | awk -v names="^($1)" '
            /^\*/ { table = $0; rules = flushes = deletes = "" }
            /^:/ && substr($1, 2) ~ names { flushes = flushes "-F " substr($1, 2) "\n"; deletes = deletes "-X " substr($1, 2) "\n" }
            $1 == "-A" && $2 !~ names && $NF ~ names { rules = rules "-D" substr($0, 3) "\n" }
            $1 == "COMMIT" && flushes { printf "%s\n%s%s%sCOMMIT\n", table, rules, flushes, deletes }' |
            $tool-restore -w --noflush 2>/dev/null
    done
    :
}
# Call this function only while no node runs.
remove_pod_network_state() {
    for link in $(pod_network_links); do
        [ -n "$(ls /sys/class/net/$link/brif 2>/dev/null)" ] || ip link delete $link 2>/dev/null
    done
    for family in ip ip6; do nft delete table $family kube-proxy 2>/dev/null; done
    if runs_own_pod_network; then remove_chains KUBE-; else remove_chains 'KUBE-|FLANNEL-|cali-|CILIUM_|WEAVE'; fi
}
