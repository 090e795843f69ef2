# Deletes volume data. What it may not delete stays, and the examination that follows reports it.
# Follows node.sh and volumes.sh, in the same shell.
if [ -n "$(signs_of_node)" ]; then
    echo "A node is still on the host, so no volume is wiped."
    exit 0
fi
has_mounts() {
    findmnt -rn -o TARGET | while read -r point; do
        case $(printf %b "$point") in "$path"/*) echo yes ;; esac
    done | grep -q yes
}
wipe_volume() {
    [ -n "$path" ] && ! disk_is_away && holds_data || return 0
    shown=$(one_line "$path")
    if is_shared || is_system_path; then
        printf '%s\n' "$shown holds the host's own files too, so it is not wiped."
    elif has_mounts; then
        printf '%s\n' "Something is mounted in $shown, so it is not wiped."
    elif [ -d "$path" ]; then
        find "$path/" -xdev -mindepth 1 ! -name lost+found -delete && printf '%s\n' "Wiped $shown."
    else
        rm -f "$path" && printf '%s\n' "Wiped $shown."
    fi
}
each_volume wipe_volume
