# Notes what a node is about to change in the kernel, for restore-state.sh. A second run keeps the first one's notes.
[ ! -d $notes ] || exit 0
set -e
rm -rf $notes.new
mkdir -p $notes.new
# Forwarding is first, since a change to it resets the others of its kind. The kubelet and kube-proxy set the rest.
cd /proc/sys
for name in net/ipv4/ip_forward net/ipv4/conf/*/forwarding net/ipv4/conf/all/accept_redirects net/ipv4/conf/all/route_localnet \
    net/bridge/bridge-nf-call-iptables net/netfilter/nf_conntrack_max net/netfilter/nf_conntrack_buckets \
    net/netfilter/nf_conntrack_tcp_be_liberal net/netfilter/nf_conntrack_tcp_timeout_established \
    net/netfilter/nf_conntrack_tcp_timeout_close_wait kernel/panic kernel/panic_on_oops kernel/keys/root_maxkeys \
    kernel/keys/root_maxbytes vm/overcommit_memory vm/panic_on_oom; do
    if value=$(cat "$name" 2>/dev/null); then echo "$name $value"; fi
done >$notes.new/sysctls
for link in /sys/class/net/*; do echo "${link##*/}"; done >$notes.new/links
[ -d net/bridge ] || : >$notes.new/no-br_netfilter
# Under SELinux, nft may not write to the file itself.
if tables=$(nft list tables 2>/dev/null); then echo "$tables" >$notes.new/tables; fi
if { nft list chains; iptables-save; } 2>/dev/null | grep -qE 'CNI-HOSTPORT|cni_hostport'; then : >$notes.new/had-host-ports; fi
flush $notes.new/* $notes.new
mv $notes.new $notes
flush "${notes%/*}"
