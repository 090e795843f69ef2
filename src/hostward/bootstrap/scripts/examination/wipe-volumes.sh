# Deletes volume data. What it may not delete stays, and the examination that follows reports it.
# Follows node.sh and volumes.sh, in the same shell. Given: $team if its pool asks, and $etcd_was_named.
if [ -n "$(signs_of_node)" ]; then
    echo "A node is still on the host, so no volume is wiped."
    exit 0
fi
is_local() { matches "$(file_system)" "$local_file_systems" && matches "$(latest_file_system)" "$local_file_systems"; }
has_system_alias() {
    aliases | while IFS= read -r alias; do
        ! is_system_path "$alias" || echo yes
    done | grep -q yes
}
etcd_may_be_the_owners() {
    [ "$name" = "$etcd_member" ] || return 1
    grep -qsx etcd /proc/[0-9]*/comm || { [ -z "$etcd_was_named" ] && ! grep -qsx no "$notes/owners-etcd"; }
}
knows_start() { [ -e "$notes/team" ] && { [ -z "$team" ] || [ "$(cat "$notes/team")" = "$team" ]; }; }

# Goes by when each file was made, since the owner's programs go on changing theirs. With no such time, a file stays.
delete_new_files() {
    start=$notes/team
    [ ! "$(start_file)" -nt "$start" ] || start=$(start_file)
    if [ -d "$path" ]; then set -- "$path/" -mindepth 1; else set -- "$path"; fi
    since=$(stat -c %.9Y "$start" | tr -d .,) now=$(date +%s%N) ahead=$notes/ahead \
        find "$@" -xdev -depth ! -name lost+found -exec sh -c '
            births=$(stat -c "%i:%.9W" -- "$@") || exit
            printf "%s\n" "$births" | awk "
                BEGIN { while ((getline line <ENVIRON[\"ahead\"]) > 0) older[line] }
                { if (\$0 in older) print 0; else { sub(/.*:/, \"\"); gsub(/[^0-9]/, \"\"); print } }
            " | for file; do
                read -r born || exit
                if [ "$born" -gt "$since" ] 2>/dev/null && [ "$born" -le "$now" ]; then printf "%s\0" "$file"; fi
            done | xargs -0r rm -df -- 2>/dev/null' sh {} +
    return 0
}
delete_all_files() {
    if [ -d "$path" ]; then find "$path/" -xdev -mindepth 1 ! -name lost+found -delete; else rm -f "$path"; fi
}

wipe_volume() {
    [ -n "$path" ] && [ -z "$doubt" ] && holds_data || return 0
    shown=$(one_line "$name")
    if [ -n "$redirected" ]; then
        printf '%s\n' "A link leads from $shown to $(one_line "$path"), so it is not wiped."
    elif ! is_local; then
        printf '%s\n' "$shown is on a file system that may serve other hosts too, so it is not wiped."
    elif is_shared || has_system_alias; then
        printf '%s\n' "$shown holds the host's own files too, so it is not wiped."
    elif has_mounts; then
        printf '%s\n' "Something is mounted in $shown, so it is not wiped."
    elif etcd_may_be_the_owners; then
        printf '%s\n' "$shown may belong to an etcd of the host's own, so it is not wiped."
    elif [ -z "$team" ] && ! matches "${note##*/}" 'inner-*'; then
        delete_all_files && printf '%s\n' "Wiped $shown." || return
    elif knows_start; then
        delete_new_files && printf '%s\n' "Wiped the files that the team made in $shown."
    else
        printf '%s\n' "The host cannot tell the team's files in $shown from older ones, so it is not wiped."
    fi
    # An install refuses a host with even an empty folder of a member.
    if is_of_etcd "$path"; then rmdir "$path" 2>/dev/null || :; fi
}
each_volume wipe_volume
