# Checks what a node needs of the host's network: tools, a resolver, a firewall that lets it work, and no other pod network.
if [ "$pod_network" = Default ]; then
    needs_program ip "for the pod network" iproute2 iproute iproute2
    if [ -n "$enforces_policies" ]; then
        needs_program nft "to enforce network policies" nftables
    else
        has iptables || needs_program nft "for the pod network" nftables
    fi
fi

if [ -n "$virtual_ip" ]; then
    needs_program keepalived "for the cluster's virtual IP"
    # Whatever has the address answers ARP for it, even if it drops the connection.
    if [ -n "$starts_cluster" ] && has ip && has curl; then
        ip neigh flush to "$virtual_ip" 2>/dev/null
        curl -q -sk --noproxy '*' -m 1 -o /dev/null --url "https://$virtual_ip:6443/livez"
        holder=$(ip neigh show to "$virtual_ip" | sed -n 's/.* lladdr \([^ ]*\) .*/\1/p')
        [ -z "$holder" ] ||
            lack "The virtual IP $virtual_ip is in use, by $holder. Free it, or create the cluster again with another --virtual-ip."
    fi
fi

if [ -n "$built_in" ] && [ -z "$own_resolver" ] && ! resolver_file >/dev/null && [ -n "$(nameservers /etc/resolv.conf)" ]; then
    lack "/etc/resolv.conf names only a resolver on loopback, which pods cannot reach. Add the one behind it:" \
        "echo nameserver ADDRESS >>/etc/resolv.conf"
fi

if [ -z "$is_node" ] && [ -n "$built_in$prepares" ]; then
    if [ -n "$(ls /sys/class/net/cni0/brif 2>/dev/null)" ]; then
        lack "Something is attached to the bridge cni0, which the pod network needs. Stop it, then run: ip link delete cni0"
    fi
    for link in $(pod_network_links); do
        if [ -n "$prepares" ]; then
            note "An earlier cluster has left the interface $link. An install deletes it."
        elif [ $link = cni0 ] || [ "$pod_network" = Default ]; then
            lack "An earlier cluster has left the interface $link. Run: ip link delete $link"
        fi
    done
    for file in $(other_cni_files); do
        if [ -n "$prepares" ]; then
            note "$file would be used in place of the cluster's pod network. An install sets it aside."
        else
            lack "$file would be used in place of the cluster's pod network. Run: mv $file /root/"
        fi
    done
fi

if firewall=$(running_firewall); then
    if [ -n "$prepares" ]; then
        note "$firewall is on. An install opens $ports and the pod range, and clean-up closes them."
    else
        echo "Note: $firewall is on, and this install does not prepare the host. See that $ports and the pod range are open."
    fi
elif [ -n "$with_notes" ] && { nft list chains 2>/dev/null; iptables -S INPUT 2>/dev/null; } | grep -qE 'hook input .*policy drop|^-P INPUT DROP'; then
    note "Its firewall drops what comes in, and is neither firewalld nor ufw. See that $ports and the pod range are open."
fi
