# Runs before each start of the kubelet. kubeadm gives every node the resolver file of the first control plane, which
# another host may not have. A file that the cluster's owner has chosen is left alone.
config=/var/lib/kubelet/config.yaml own=/etc/kubernetes/hostward-resolv.conf last_known=/etc/kubernetes/hostward-last-nameservers
[ -s $config ] || exit 0
current=$(sed -n 's/^resolvConf: *//p' $config)
case ${current:=/etc/resolv.conf} in
/etc/resolv.conf | /run/systemd/resolve/resolv.conf | /run/NetworkManager/no-stub-resolv.conf | /run/dnsmasq/resolv.conf | "$own") ;;
*) exit 0 ;;
esac
file=$(resolver_file)
# After a power cut the kubelet may start before DHCP has answered. The resolvers from its last start are then used.
reachable=$(nameservers "${file:-/dev/null}" | grep -vE '^(127\.|::1$)')
if [ -z "$reachable" ]; then
    reachable=$(cat $last_known 2>/dev/null)
elif [ "$reachable" != "$(cat $last_known 2>/dev/null)" ]; then
    echo "$reachable" >$last_known && flush $last_known
fi
if [ -z "$file" ] || nameservers $file | grep -qE '^(127\.|::1$)'; then
    # CoreDNS stops if it has no resolver, or one on loopback. The host's own address refuses queries at once, which is
    # enough.
    { grep -sv '^nameserver' /etc/resolv.conf; printf 'nameserver %s\n' ${reachable:-$address}; } >$own
    file=$own
fi
[ "$file" != "$current" ] || exit 0
{ grep -v '^resolvConf:' $config && echo "resolvConf: $file"; } >$config.new && flush $config.new && mv $config.new $config
