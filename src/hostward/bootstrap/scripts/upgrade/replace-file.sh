# Makes $2 the same as $1. A program that runs can be replaced only by a rename.
place() {
    if ! cmp -s "$1" "$2"; then
        rm -f "$2.hostward-new"
        # A hard link saves room. But both names would have one SELinux label, and the policy has another for each path.
        { { [ ! -e /sys/fs/selinux/enforce ] && ln "$1" "$2.hostward-new" 2>/dev/null; } || cp -p "$1" "$2.hostward-new"; } &&
            flush "$2.hostward-new" && mv -f "$2.hostward-new" "$2" || { rm -f "$2.hostward-new"; exit 1; }
    fi
    relabel "$2" && flush "$2" "${2%/*}" || exit
}
