# Restores the kubelet's logind drop-in. Any other drop-in that was added since belongs to the host, and stays.
[ -d $kept ] || exit 0
if [ -e $kept/drop-in ] || [ -L $kept/drop-in ]; then
    if ! cmp -s $kept/drop-in $drop_in; then
        mkdir -p ${drop_in%/*} && rm -f $drop_in && cp -a $kept/drop-in $drop_in || exit
        reload_logind
    fi
elif [ -e $drop_in ]; then
    rm $drop_in || exit
    reload_logind
fi
[ ! -d $kept/no-folder ] || rmdir ${drop_in%/*} 2>/dev/null
flush /etc/systemd ${drop_in%/*} 2>/dev/null
exit 0
