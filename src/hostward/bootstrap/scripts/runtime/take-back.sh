# The node and its pods have gone by now.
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
[ ! -f $home/values ] || while read -r name; do echo 0 >"/proc/sys/$name"; done <$home/values
[ ! -f $home/swaps ] || while read -r place; do
    swaps | grep -qxF "$place" || swapon "$(printf %b "$place")" || echo "Swap on $place stays off until the next boot."
done <$home/swaps
[ ! -f $home/brought ] || { systemctl daemon-reload; systemctl reset-failed containerd.service 2>/dev/null; }
rm -rf $home
