# Opens a node's ports on the interface that has its address, and lets the pods' range through. Nothing is reloaded, since
# that would drop the rules that the host's owner has not saved.
# Given: $address, $ports, $pod_subnet, and $api_address if the API server is also reached at another of the host's.
# A control plane of a cluster with a virtual IP is also given $vrrp_address, its own address on that network.
firewall=$(running_firewall) || exit 0
export LC_ALL=C
mkdir -p $opened || exit
remember() { echo "$*" >>$opened/$firewall && flush $opened/$firewall $opened "${opened%/*}"; }
# Prints the interface and the network of an address. With no address, those of the default route.
interface_of() {
    found=$(ip -o -4 address show ${1:+to "$1/32"} | awk -v only="$1" -v routed="$(ip -4 route show default | sed -n '1s/.* dev \([^ ]*\).*/\1/p')" \
        'only != "" || $2 == routed { print $2; exit }')
    [ -z "$found" ] || echo "$found $(ip -4 route show dev "$found" proto kernel | awk '{ print $1; exit }')"
}

# firewalld_add ZONE port|protocol|source VALUE...   Each call of firewall-cmd takes a while, so the values go together.
firewalld_add() {
    zone=$1 kind=$2 && shift 2
    for when in --permanent ""; do
        there=" $(firewall-cmd $when --zone="$zone" --list-${kind}s) " || return
        flags=
        for value; do
            case $there in *" $value "*) ;; *) flags="$flags --add-$kind=$value" ;; esac
        done
        [ -z "$flags" ] || { remember "${when:---runtime} $zone$flags" && firewall-cmd -q $when --zone="$zone" $flags; } || return
    done
}
firewalld_open() {
    [ -z "$1" ] || zone=$({ [ -n "$2" ] && firewall-cmd --get-zone-of-source="$2"; } 2>/dev/null) ||
        zone=$(firewall-cmd --get-zone-of-interface="$1" 2>/dev/null) || zone=
    [ -n "$1" ] && [ -n "$zone" ] || zone=$(firewall-cmd --get-default-zone) || return
    if [ "$3" = vrrp ]; then firewalld_add "$zone" protocol vrrp; else firewalld_add "$zone" port $3; fi
}
# ufw_add RULE [route]   A rule of the owner's for the same traffic stays, also if it denies: ufw would write over it.
ufw_add() {
    ufw show added | sed "s/ comment .*//" | grep -qxE "ufw ${2:+$2 }(allow|deny|reject|limit) $1" && return
    remember "${2:--} $1" && ufw $2 allow $1 >/dev/null
}
ufw_open() {
    if [ "$3" = vrrp ]; then
        ufw_add "in on $1 from $2 proto vrrp" || { echo "A virtual IP needs ufw 0.36.2 or newer, which knows VRRP."; false; }
        return
    fi
    for port in $3; do
        if [ -n "$1" ]; then ufw_add "in on $1 to any port ${port%/*} proto ${port#*/}"; else ufw_add $port; fi || return
    done
}
open_at() {
    set -- "$2" $(interface_of "$1")
    ${firewall}_open "$2" "$3" "$1"
}

if [ $firewall = firewalld ] && [ ! -d $opened/zones ]; then
    firewall-cmd --permanent --list-all-zones >$opened/settings && rm -rf $opened/zones.new &&
        cp -a /etc/firewalld/zones $opened/zones.new && sync -f $opened && mv $opened/zones.new $opened/zones || exit
fi
open_at "$address" "$ports" || exit
[ -z "$api_address" ] || open_at "$api_address" 6443/tcp || exit
[ -z "$vrrp_address" ] || { open_at "$vrrp_address" 6443/tcp && open_at "$vrrp_address" vrrp; } || exit
if [ -z "$pod_subnet" ]; then
    echo "The cluster does not say what its pod range is, so only the ports were opened."
elif [ $firewall = ufw ]; then
    ufw_add "from $pod_subnet" && ufw_add "from $pod_subnet" route && ufw_add "to $pod_subnet" route || exit
else
    # A source can be in one zone only. If the owner has put the range into another, it stays there.
    zone=$(firewall-cmd --get-zone-of-source="$pod_subnet" 2>/dev/null) || zone=trusted
    [ "$zone" != trusted ] || firewalld_add trusted source "$pod_subnet" || exit
fi
echo "Opened $ports in $firewall."
