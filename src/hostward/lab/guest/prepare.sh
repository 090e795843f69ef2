#!/bin/sh
# Runs early in each boot of a lab host, and makes a container fit to be a node.
set -eu

# On cgroup v1, systemd-nspawn mounts the controllers read-only.
for point in $(findmnt --raw --noheadings --types cgroup --output TARGET); do
    mount -o remount,bind,rw "$point"
done

private=/run/lab/private
mkdir -p "$private"
cover() {
    [ -e "$1" ] || return 0
    file=$private/$(echo "$1" | tr / _)
    echo "$2" > "$file"
    mount --bind "$file" "$1"
}

# The kubelet insists on these values, and they are machine-wide. It gets files of its own that already hold them.
cover /proc/sys/vm/overcommit_memory 1
cover /proc/sys/vm/panic_on_oom 0
cover /proc/sys/kernel/panic 10
cover /proc/sys/kernel/panic_on_oops 1
cover /proc/sys/kernel/keys/root_maxkeys 1000000
cover /proc/sys/kernel/keys/root_maxbytes 25000000
# Nor are the machine's swap and its SMBIOS identity this host's.
cover /proc/swaps "Filename Type Size Used Priority"
cover /sys/class/dmi/id/product_uuid "$(systemd-id128 --uuid machine-id)"
cover /sys/class/dmi/id/product_serial "lab-$(cut -c 1-12 /etc/machine-id)"

# These belong to the host's own network namespace.
if [ ! -w /proc/sys/net/ipv4/ip_forward ]; then
    mount --bind /proc/sys/net /proc/sys/net
    mount -o remount,bind,rw /proc/sys/net
fi
if [ -e /usr/lib/lab/bare ]; then
    echo 0 > /proc/sys/net/ipv4/ip_forward
    /lib/systemd/systemd-sysctl --prefix=/net/ipv4/ip_forward --prefix=/net/bridge
else
    echo 1 > /proc/sys/net/ipv4/ip_forward
fi

# The lab's pod network gives host number N, which has the address 10 + N, the pod range 10.245.N.0/24. The routes to the
# other hosts' pods are in a table of their own, so that the main table is a new host's.
address=$(ip -4 -oneline address show dev eth0 | sed -n '1s,.* inet \([0-9.]*\)/.*,\1,p')
{
    for number in $(seq 200); do
        other=${address%.*}.$((10 + number))
        [ "$other" = "$address" ] || echo "route replace 10.245.$number.0/24 via $other table 245"
    done
    echo "rule add to 10.245.0.0/16 table 245"
} | ip -batch -

ln -sf /dev/null /dev/kmsg
mount --make-rshared /

[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key
