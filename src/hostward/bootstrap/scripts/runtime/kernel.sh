# Follows bring.sh, in the same shell. Only what is not right yet is changed. Given: $allows_swap.
modules= values=
grep -qw overlay /proc/filesystems || modules=overlay
[ -d /proc/sys/net/bridge ] || modules="$modules br_netfilter"
if [ -n "$modules" ]; then
    printf '%s\n' $modules | put /etc/modules-load.d/hostward.conf 644
    modprobe -a $modules
fi

for name in net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables; do
    [ "$(cat /proc/sys/$name)" = 1 ] || values="$values $name"
done
if [ -n "$values" ]; then
    printf '%s = 1\n' $values | put /etc/sysctl.d/99-zz-hostward.conf 644
    for name in $values; do
        echo $name >>$home/values
        echo 1 >/proc/sys/$name
    done
fi

# Swap can come from fstab, a partition's type or zram. This covers them all, and edits none.
if [ -z "$allows_swap" ] && [ -n "$(swaps)" ]; then
    [ -s $home/swaps ] || swaps >$home/swaps
    printf '[Unit]\nAfter=swap.target\n\n[Service]\nExecStartPre=%s -a\n' "$(command -v swapoff)" |
        put /etc/systemd/system/kubelet.service.d/20-hostward-swap.conf 644
    systemctl daemon-reload
    swapoff -a
fi
