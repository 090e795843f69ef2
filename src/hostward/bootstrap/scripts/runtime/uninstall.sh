# Removes the runtime that Hostward installed, and restores the host's CNI files and swap. The node is gone by now.
if [ -e $home/own-runtime ]; then
    systemctl disable --now containerd.service 2>/dev/null
    if grep -qsx 'containerd\|containerd-shim' /proc/[0-9]*/comm; then
        echo "containerd still runs containers that are not the cluster's. Remove them."
        systemctl start containerd.service
        exit 1
    fi
    if [ -e $home/own-store ] && [ -d /var/lib/containerd ]; then
        find /var/lib/containerd/ -xdev -mindepth 1 ! -path '*/containerd/lost+found' -delete || exit
    fi
    rm -rf --one-file-system /run/containerd
fi
[ ! -f $home/brought ] || tac $home/brought | while read -r path; do
    if [ -d "$path" ]; then rmdir "$path" 2>/dev/null; else rm -f "$path" "$path.hostward-new" || exit; fi
    :
done || exit
for file in $home/cni-files/*; do
    [ ! -f "$file" ] || { mv -f "$file" /etc/cni/net.d/ && relabel "/etc/cni/net.d/${file##*/}"; } || exit
done
[ ! -f $home/brought ] || { systemctl daemon-reload; systemctl reset-failed containerd.service 2>/dev/null; }
[ ! -s $home/given-proxy ] || [ -e $home/own-runtime ] ||
    systemctl try-restart --job-mode=ignore-dependencies "$(cat $home/given-proxy).service"
# A unit has the options of its line in /etc/fstab. Swap that was turned on by hand has at most a priority.
[ ! -f $home/swap-units ] || while read -r unit; do
    [ -z "$(systemctl show --value -p FragmentPath -- "$unit")" ] || timeout 60 systemctl start -- "$unit"
done <$home/swap-units
[ ! -f $home/swaps ] || while read -r place priority; do
    case $priority in -* | "") priority= ;; esac
    swaps | grep -qxF "$place" || swapon "$(printf %b "$place")" ${priority:+--priority "$priority"} ||
        echo "Swap on $place stays off until the next boot."
done <$home/swaps
rm -rf $home
