# Sets up the kernel's modules, sysctls and swap. The files are always written, since a setting that is right now may
# not survive a reboot. In the running kernel, only wrong settings are changed.
# Follows files.sh, in the same shell. Given: $allows_swap.
printf '%s\n' overlay br_netfilter | put /etc/modules-load.d/hostward.conf 644
grep -qw overlay /proc/filesystems || modprobe overlay
[ -d /proc/sys/net/bridge ] || modprobe br_netfilter

values="net/ipv4/ip_forward net/bridge/bridge-nf-call-iptables"
printf '%s = 1\n' $values | put /etc/sysctl.d/99-zz-hostward.conf 644
for name in $values; do
    [ "$(cat /proc/sys/$name)" = 1 ] || echo 1 >/proc/sys/$name
done

# Swap can come from fstab, a partition's type or zram. This covers them all, and edits none.
if [ -z "$allows_swap" ] && [ -n "$(swaps; systemctl list-units --all --plain --no-legend --type=swap)" ]; then
    if [ ! -s $home/swaps ]; then
        systemctl list-units --plain --no-legend --type=swap --state=active | cut -d' ' -f1 >$home/swap-units
        awk 'NR > 1 { print $1, $5 }' /proc/swaps >$home/swaps
    fi
    printf '[Unit]\nAfter=swap.target\n\n[Service]\nExecStartPre=%s -a\n' "$(command -v swapoff)" |
        put /etc/systemd/system/kubelet.service.d/20-hostward-swap.conf 644
    systemctl daemon-reload
    [ -z "$(swaps)" ] || swapoff -a
fi
