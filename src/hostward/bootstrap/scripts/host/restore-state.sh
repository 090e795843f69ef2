# Puts back what note-state.sh has noted, once the node has gone.
rm -rf $notes.new
[ -d $notes ] || exit 0
remove_pod_network_state
if [ ! -e $notes/had-host-ports ]; then
    remove_chains 'CNI-HOSTPORT|CNI-DN-'
    for family in ip ip6; do nft delete table $family cni_hostport 2>/dev/null; done
fi
# iptables creates its tables on first use. A new table with no rule or policy in it was created for the node.
[ ! -f $notes/tables ] || nft list tables 2>/dev/null | grep -E '^table ip6? (filter|nat|mangle|raw)$' | grep -vxFf $notes/tables |
    while read -r _ table; do
        nft list table $table 2>/dev/null | grep -qvE '^[[:space:]]*(table .*|chain .*|type .*policy accept;|}|#.*)?$' || nft delete table $table
    done
# The host's owner may have come to need a setting since the install, and it then stays as it is.
is_configured() {
    pattern="^ *-?$(echo "$1" | sed 's|/|[./]|g') *= *$(cat "/proc/sys/$1") *$"
    grep -qsE "$pattern" /etc/sysctl.conf /etc/sysctl.d/*.conf /run/sysctl.d/*.conf /usr/lib/sysctl.d/*.conf
}
# Container engines, hypervisors and VPNs turn forwarding on as they start, and do not notice when it goes off.
new_routed_link=$(ls /sys/class/net 2>/dev/null | grep -E '^(docker|br-|virbr|podman|lxdbr|lxcbr|incusbr|wg|tun[0-9]|tailscale|zt)' |
    grep -svxFf $notes/links | head -n 1)
keeps_forwarding=$new_routed_link
! is_configured net/ipv4/ip_forward || keeps_forwarding=yes
[ -z "$new_routed_link" ] || echo "Forwarding is left as it is, since $new_routed_link may need it."
while read -r name value; do
    case $name in net/ipv4/ip_forward | net/ipv4/conf/*/forwarding) [ -z "$keeps_forwarding" ] || continue ;; esac
    [ -e "/proc/sys/$name" ] && [ "$(cat "/proc/sys/$name")" != "$value" ] && ! is_configured "$name" || continue
    echo "$value" 2>/dev/null >"/proc/sys/$name" || echo "/proc/sys/$name could not be set back to $value."
done <$notes/sysctls
# While br_netfilter is loaded, the firewall sees the traffic of every bridge. Docker needs the module too.
if [ -e $notes/no-br_netfilter ] && ! command -v dockerd >/dev/null; then modprobe -r br_netfilter 2>/dev/null; fi
rm -rf $notes
