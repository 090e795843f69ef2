# Goes through the paths that may hold volume data. wire/examination.py describes the notes and the lists.
# Given: $notes, $notes_format, $provisioner_folders, $system_paths, $shared_folders and $network_file_systems.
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
# A pod chooses its paths, so none may pass for a line of the report.
one_line() { printf %s "$1" | tr '\000-\037' '?' | cut -c 1-255; }
is_system_path() { matches "$path" "$system_paths" && ! matches "$path" "$provisioner_folders"; }
is_shared() { matches "$path" "$shared_folders" || getent passwd | cut -d: -f6 | grep -qxF -- "$path"; }

# first_file TEST...: prints a file at or below $path, on this host, that passes these tests of find. Fails if it cannot tell.
first_file() (
    set -f
    skipped=
    for type in $(awk '{ print $3 }' /proc/mounts 2>/dev/null | sort -u); do
        ! matches "$type" "$network_file_systems" || skipped="$skipped -fstype $type -prune -o"
    done
    find "$path" $skipped -path '*/opt/hostward' -prune -o -path '*/opt/cni' -prune -o -type f "$@" -print -quit
)
holds_data() {
    [ -e "$path" ] || return 1
    if [ -n "$note" ] && is_shared; then set -- -cnewer "$note"; fi
    file=$(first_file "$@" 2>/dev/null) || return 0
    [ -n "$file" ]
}

# each_volume FUNCTION: calls it with $path, and with $note and $disk if the path is from a note.
each_volume() {
    note= disk=
    for path in $provisioner_folders; do
        [ ! -e "$path" ] || { path=$(readlink -f "$path") && "$1"; } || exit
    done
    for note in "$notes"/*.note; do
        [ -f "$note" ] || continue
        disk=$(head -n 1 "$note") && path=$(tail -n +2 "$note" && echo .) && path=${path%.} || path=
        case $path in /*) ;; *) path= ;; esac
        # A link that has come since must not lead a wipe elsewhere.
        if [ -e "$path" ] && [ ! -b "$path" ]; then
            path=$(readlink -f "$path" && echo .) && path=${path%??} || exit
            if is_system_path; then
                rm -f "$note"
                continue
            fi
        fi
        "$1" || exit
    done
}
disk_is_away() { [ -n "$disk" ] && ! mountpoint -q "$disk"; }
