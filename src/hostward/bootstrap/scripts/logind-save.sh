# Saves the kubelet's logind drop-in before a kubelet can write it. The clean-up removes the saved copy with its folder.
if [ ! -d $kept ]; then
    rm -rf $kept.new
    mkdir -p $kept.new || exit
    [ -d ${drop_in%/*} ] || mkdir $kept.new/no-folder || exit
    if [ -e $drop_in ] || [ -L $drop_in ]; then cp -a $drop_in $kept.new/drop-in && flush $kept.new/drop-in || exit; fi
    mv $kept.new $kept || exit
fi
