# Restores each file that rancher-save.sh saved and that is now missing. Given: $distribution.
set -e
restore() {
    if [ ! -e "$1" ] && [ ! -L "$1" ]; then
        mkdir -p "${1%/*}/"
        # The copy is made under another name first, so that an interrupted copy is not mistaken for the file.
        rm -rf "$1.hostward-new"
        cp -al "$kept/files$1" "$1.hostward-new" 2>/dev/null ||
            { rm -rf "$1.hostward-new" && cp -a "$kept/files$1" "$1.hostward-new"; }
        mv "$1.hostward-new" "$1"
    elif [ -d "$kept/files$1" ] && [ ! -L "$kept/files$1" ]; then
        for each in "$kept/files$1"/* "$kept/files$1"/.[!.]* "$kept/files$1"/..?*; do
            if [ -e "$each" ] || [ -L "$each" ]; then restore "${each#"$kept/files"}"; fi
        done
    fi
}
if [ -f $kept/list ]; then
    while read -r path; do restore "$path"; done <$kept/list
    sync -f /etc /var/lib /usr/local
    # A runtime of the host's own watches this folder, and stays without a pod network once it has been deleted.
    if [ "$distribution" = rke2 ] && [ -d $kept/files/etc/cni/net.d ]; then
        for runtime in containerd crio; do
            ! systemctl is-active --quiet $runtime.service || systemctl restart $runtime.service
        done
    fi
    rm $kept/list
fi
[ ! -f $kept/absent ] || rmdir $(cat $kept/absent) 2>/dev/null || :
rm -rf $kept $kept.new
[ ! -d /run/systemd/system ] || systemctl daemon-reload
