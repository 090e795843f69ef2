# Follows runtime-restore.sh. Replaces the runtime's programs and its pause image. If containerd then does not come up, the
# old ones are put back at once, on a control plane too: kubeadm has not changed anything yet.
mkdir -p "$staged" || exit
if [ ! -d "$kept" ]; then
    { [ -z "$runtime_id" ] || cat "$staged/files"; } >"$staged/changes" || exit
    # Only the tag changes, so a pause image that an administrator has chosen stays.
    pause=$(cat "$stage/pause" 2>/dev/null)
    if [ -n "$pause" ] && owns_containerd && was_brought $runtime_config &&
        grep -qF "sandbox_image = \"${pause%:*}:" $runtime_config && ! grep -qF "\"$pause\"" $runtime_config; then
        rm -f "$staged/config.toml"
        cp -p $runtime_config "$staged/config.toml" &&
            sed -i "s|^\\( *sandbox_image = \\).*|\\1\"$pause\"|" "$staged/config.toml" || exit
        echo "config.toml $runtime_config" >>"$staged/changes"
    fi
    [ -s "$staged/changes" ] || { echo "No part of the runtime that Hostward installed is out of date."; exit 0; }

    # The old files are kept whole or not at all, so that a second try cannot keep the first one's changes as old.
    rm -rf "$kept.new" && mkdir -p "$kept.new/containerd" "$kept.new/cni-plugins" || exit
    while read -r source target; do
        [ ! -e "$target" ] || ln "$target" "$kept.new/$source" 2>/dev/null || cp -p "$target" "$kept.new/$source" || exit
    done <"$staged/changes"
    cp "$staged/changes" "$kept.new/files" && sync -f "$kept.new" && mv "$kept.new" "$kept" && flush "$staged" || exit
fi

replace_files() (
    while read -r source target; do
        # Clean-up removes what this list names, so a new program is listed before it is made.
        [ -e "$target" ] || was_brought "$target" || { echo "$target" >>$runtime_home/brought && flush $runtime_home/brought; } || exit
        place "$staged/$source" "$target"
        echo "Replaced $target."
    done <"$kept/files"
)
replace_files && restart_containerd && exit 0
echo "The new runtime did not come up. containerd's last words:"
journalctl --no-pager -q -o cat -n 5 _SYSTEMD_UNIT=containerd.service | cut -c1-400
restore_runtime && echo "The old runtime is back."
exit 1
