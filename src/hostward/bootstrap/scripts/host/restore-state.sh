# Puts back what note-state.sh has noted, once the node has gone.
rm -rf $notes.new
[ -d $notes ] || exit 0
remove_pod_network_state
if [ ! -e $notes/had-host-ports ]; then
    remove_chains 'CNI-HOSTPORT|CNI-DN-'
    for family in ip ip6; do nft delete table $family cni_hostport 2>/dev/null; done
fi
# iptables makes its tables when they are first used. One that is new, and has no rule or policy in it, was the node's.
[ ! -f $notes/tables ] || nft list tables 2>/dev/null | grep -E '^table ip6? (filter|nat|mangle|raw)$' | grep -vxFf $notes/tables |
    while read -r _ table; do
        nft list table $table 2>/dev/null | grep -qvE '^[[:space:]]*(table .*|chain .*|type .*policy accept;|}|#.*)?$' || nft delete table $table
    done
while read -r name value; do
    [ ! -e "/proc/sys/$name" ] || [ "$(cat "/proc/sys/$name")" = "$value" ] || echo "$value" 2>/dev/null >"/proc/sys/$name" ||
        echo "/proc/sys/$name could not be set back to $value."
done <$notes/sysctls
# While it is loaded, the firewall sees the traffic of every bridge. Docker needs it too.
if [ -e $notes/no-br_netfilter ] && ! command -v dockerd >/dev/null; then modprobe -r br_netfilter 2>/dev/null; fi
rm -rf $notes
