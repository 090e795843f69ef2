# Follows runtime.sh. Unpacks the new runtime, tries it, and lists each file to replace in $staged/files, as "SOURCE TARGET".
! is_staged || exit 0
set -e
mkdir -p "$staged"
rm -f "$staged/id"
: >"$staged/files"
# A release that was registered with an older runtime must not take a host back to it.
is_upgrade() {
    new=$(version_of "$2") old=$(version_of "$3")
    if [ -n "$new" ] && [ "$(printf '%s\n' "$new" "$old" | sort -V | tail -n 1)" != "$new" ]; then
        echo "$1 $old stays, because the release's $new is older."
        return 1
    fi
    ! cmp -s "$2" "$3" || return 1
    echo "$1 ${old:-of an unknown version} will be replaced by ${new:-that of the release}."
}
unpack() {
    rm -rf "$staged/$1" "$staged/unpacked"
    mkdir "$staged/unpacked"
    tar -xzf "$staged/$1.download" -C "$staged/unpacked" --no-same-owner
    mv "$staged/unpacked$2" "$staged/$1"
}
# Lists the programs of folder $1 that Hostward put into folder $2, or that are not there at all.
list_programs() {
    for file in "$staged/$1"/*; do
        target=$2/${file##*/}
        if [ -f "$file" ] && [ -x "$file" ] && { was_brought "$target" || { [ ! -e "$target" ] && [ ! -L "$target" ]; }; }; then
            echo "$1/${file##*/} $target" >>"$staged/files"
        fi
    done
}

if [ -f "$staged/containerd.download" ]; then
    unpack containerd /bin
    if is_upgrade containerd "$staged/containerd/containerd" /usr/local/bin/containerd; then
        "$staged/containerd/containerd" --config $runtime_config config dump >/dev/null ||
            { echo "The new containerd does not run on this host, or refuses $runtime_config."; exit 1; }
        list_programs containerd /usr/local/bin
    else
        rm -r "$staged/containerd"
    fi
fi
if [ -f "$staged/runc.download" ]; then
    "$staged/runc.download" --version >/dev/null || { echo "The new runc does not run on this host."; exit 1; }
    ! is_upgrade runc "$staged/runc.download" $runc || echo "runc.download $runc" >>"$staged/files"
fi
if [ -f "$staged/cni-plugins.download" ]; then
    unpack cni-plugins ''
    sample=$(plugin_paths | head -n 1)
    ! is_upgrade "The set of CNI plugins" "$staged/cni-plugins/${sample##*/}" "$sample" || list_programs cni-plugins "${sample%/*}"
fi
sync -f "$staged"
echo "$runtime_id" >"$staged/id"
# The archives go last. If a power cut kept their removal and lost the id, the repeated step would find nothing to replace.
flush "$staged/id" "$staged"
rm -f "$staged/containerd.download" "$staged/cni-plugins.download"
