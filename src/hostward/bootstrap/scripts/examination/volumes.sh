# Functions that visit each path which may hold volume data. wire/examination.py describes the notes and the lists.
# Follows mounts.sh, in the same shell. Given: $notes, $notes_format, $provisioner_folders, $system_paths,
# $shared_folders, $local_file_systems, $network_file_systems, $etcd_member, $etcd_snapshots, and $may_mount in a mount
# namespace of its own.
if [ "$(cat "$notes/format" 2>/dev/null)" -gt "$notes_format" ] 2>/dev/null; then
    echo "$notes is from a newer agent. Upgrade the hub."
    exit 1
fi

# matches TEXT PATTERNS
matches() (
    set -f
    for pattern in $2; do
        case $1 in $pattern) exit 0 ;; esac
    done
    exit 1
)
# Makes a path safe to print. A pod chooses its paths, and must not be able to forge a line of the report.
one_line() { printf %s "$1" | tr '\000-\037' '?' | cut -c 1-255; }
key_of() { printf %s "$1" | sha256sum | cut -c 1-32; }
start_file() { [ -z "$note" ] || echo "$note.start"; }
is_of_etcd() { [ "$1" = "$etcd_member" ] || [ "$1" = "$etcd_snapshots" ]; }
is_system_path() {
    for folder in $provisioner_folders; do
        case $1/ in "$folder"/*) return 1 ;; esac
    done
    matches "$1" "$system_paths" && ! is_of_etcd "$1"
}
is_shared() {
    matches "${note##*/}" 'shared-*' || matches "$name" "$shared_folders" || getent passwd | cut -d: -f6 | grep -qxF -- "$name"
}

# add_note FILE DISK PATH: the note has the times of $note or, with none, says that every file counts.
add_note() {
    [ ! -e "$1" ] || return 0
    mkdir -p -m 700 "$notes" && { [ -e "$notes/format" ] || echo "$notes_format" >"$notes/format"; } || return
    [ ! -e "$(start_file)" ] || cp -p "$(start_file)" "$1.start" || return
    printf '%s\n%s' "$2" "$3" >"$1.new" || return
    if [ -n "$note" ]; then touch -r "$note" "$1.new"; else touch -d @0 "$1.new"; fi
    flush "$1.new" && mv "$1.new" "$1" && flush "$notes"
}
drop_note() { [ -z "$note" ] || rm -f "$note" "$(start_file)"; }

# first_file TEST...: prints a file at or below $path, on this host, that passes these tests of find. Fails if it cannot tell.
first_file() (
    set -f
    skipped=
    for type in $(mount_table '{ print type }' | sort -u); do
        ! matches "$type" "$network_file_systems autofs" || skipped="$skipped -fstype $type -prune -o"
    done
    find "$path" $skipped -path '*/opt/hostward' -prune -o -path '*/opt/cni' -prune -o -type f "$@" -print -quit
)
holds_data() {
    [ -e "$path" ] || return 1
    if [ -n "$note" ] && is_shared; then
        set -- -cnewer "$note"
    elif [ -e "$(start_file)" ] && [ "$(stat -c %Y "$(start_file)")" -le "$(date +%s)" ]; then # or the clock was set back
        set -- -cnewer "$(start_file)"
    fi
    file=$(first_file "$@" 2>/dev/null) || return 0
    [ -n "$file" ]
}

# each_path FUNCTION: calls it with $path, and with $note and $disk if the path is from a note.
each_path() {
    note= disk=
    for path in $provisioner_folders; do
        # The system may have a link above the folder, as with /opt on Fedora CoreOS.
        path=$(readlink -m "${path%/*}")/${path##*/} && name=$path && "$1" || exit
    done
    for note in "$notes"/*.note; do
        [ -f "$note" ] || continue
        disk=$(head -n 1 "$note") && path=$(tail -n +2 "$note" && echo .) && path=${path%.} || path=
        case $path in /*) ;; *) path= ;; esac
        # The note of an earlier claim keeps that claim's start.
        if [ -e "$notes/start" ] && [ ! -e "$(start_file)" ] && [ "$note" -nt "$notes/start" ]; then
            cp -p "$notes/start" "$(start_file)" || exit
        fi
        name=$path && "$1" || exit
    done
}

# each_volume FUNCTION: calls it for each path that may hold data. $name is what the pod saw, and $path is where that is
# now. $doubt says why the path cannot be looked at, and $redirected that a link leads there.
each_volume() {
    note= action=$1
    case $(cat "$notes/owners-etcd" 2>/dev/null) in
    yes) ;;
    no) note_if_there "$etcd_member" ;;
    *) ! grep -qsF /registry/ "$etcd_member/snap/db" || note_if_there "$etcd_member" ;; # the prefix of Kubernetes' keys
    esac || exit
    note_if_there "$etcd_snapshots" || exit
    each_path visit
}
note_if_there() { [ ! -e "$1" ] || add_note "$notes/$(key_of "$1").note" "" "$1"; }
visit() (
    doubt= redirected=
    if [ -z "$path" ]; then
        name="the path in the damaged file $note"
    elif disk_is_away && ! mount_again; then
        doubt="its disk is not mounted"
    elif [ "$(file_system)" = autofs ]; then
        [ -n "$note" ] || exit 0
        doubt="its automount is not mounted"
    elif matches "$(file_system)" "$network_file_systems"; then
        drop_note
        exit
    elif [ ! -b "$path" ]; then
        resolved=$(readlink -m "$path" && echo .) && resolved=${resolved%??} || exit
        [ "$resolved" = "$path" ] || redirected=yes path=$resolved
        if is_system_path "$name" || { [ -n "$redirected" ] && ! is_of_etcd "$name" && is_system_path "$path"; }; then
            drop_note
            exit
        fi
    fi
    "$action"
)

disk_is_away() {
    [ -n "$disk" ] || return 1
    disk_file=$notes/$(key_of "$disk").disk
    there=$(describe_disk) || return 0
    [ -e "$disk_file" ] && [ "$(printf '%s\n' "$there" | tail -n +2)" != "$(tail -n +2 "$disk_file")" ]
}
# Mounts a disk that the clean-up has unmounted, until the subshell ends, and points $path at it.
mount_again() {
    [ -n "$may_mount" ] && [ -e "$disk_file" ] || return 1
    case $path/ in "$disk"/*) ;; *) return 1 ;; esac
    { read -r access device && read -r type && IFS= read -r root && read -r uuid; } <"$disk_file"
    [ -n "$uuid" ] && matches "$type" "$local_file_systems" || return 1
    [ "$(uuid_of "$device")" = "$uuid" ] || device=/dev/disk/by-uuid/$uuid
    [ "$(uuid_of "$device")" = "$uuid" ] && place=$(mktemp -d /run/hostward-disk.XXXXXX) || return 1
    trap 'umount "$place" 2>/dev/null; rmdir "$place"' EXIT
    options=$access,nosuid,nodev,noexec
    [ "$type" != btrfs ] || options=$options,subvolid=5
    $(in_own_domain) mount -n -t "$type" -o "$options" "$device" "$place" 2>/dev/null || return 1
    path=$place${root%/}${path#"$disk"}
}
