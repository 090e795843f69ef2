# Undoes the record, last entry first. It is safe to repeat, and stops at the first failure.
#
# Format 1: $record holds `format`, `name`, `done` with the id of the task that succeeded, and the folders 1, 2, 3 and so on.
# Each of those is on disk before its change is made, and holds `kind`, `subject` and what that kind needs.

# Sets $value to a file's text, with its last newlines.
load() { value=$(cat "$1" && echo .) || fail "cannot read $1."; value=${value%.}; }

revert() {
    number=0
    while [ -d "$record/$((number + 1))" ]; do number=$((number + 1)); done
    rm -f "$record/done" && flush "$record"
    while [ $number -gt 0 ]; do
        entry=$record/$number number=$((number - 1))
        load "$entry/subject"
        "undo_$(cat "$entry/kind")" "$value" || fail "cannot undo $entry."
        # An earlier entry's script may remove the home or the volume that contains this entry's path.
        if [ -e "$entry/original" ] || [ -e "$entry/volume" ]; then true >"$entry/undone" && flush "$entry"; fi
    done
    forget
}

undo_script() {
    [ ! -s "$entry/run" ] || execute "$entry/run" || fail "could not remove $1: exit code $?."
    [ ! -s "$entry/check" ] || execute "$entry/check" || fail "the check did not pass${1:+ for $1}."
}

undo_parent() { rmdir "$1" 2>/dev/null || :; }

undo_file() {
    path=$1 parent=${1%/*}/ draft=${1%/*}/.hostward-$tag
    if [ -f "$entry/original" ]; then
        [ -e "$path" ] || [ ! -e "$entry/undone" ] || return 0
        read -r mode owner <"$entry/mode" || return
        # A write that failed on a read-only disk left the file as it was, and this one would fail too.
        if [ -f "$path" ] && [ "$(stat -c '%a %u:%g' "$path")" = "$mode $owner" ] &&
            [ "$(sha256sum <"$path")" = "$(sha256sum <"$entry/original")" ]; then
            rm -f "$draft"
        else
            make_parent
            place "$entry/original" "$mode" "$owner"
        fi
    elif [ -d "$parent" ]; then
        rm -f "$draft" "$path" && flush "$parent" || fail "$path is still there."
    fi
}

# Sets $found to how often $added is in a file, and $value to the file's text.
occurrences() {
    load "$1"
    found=0 rest=$value
    while case $rest in *"$added"*) ;; *) false ;; esac; do rest=${rest#*"$added"} found=$((found + 1)); done
}

# What others have changed in the file since is kept.
undo_appended() {
    resolve_target "$1"
    rm -f "$draft"
    [ -f "$path" ] || return 0
    from=$(wc -c <"$entry/before") size=$(wc -c <"$entry/added")
    if [ "$(head -c $((from + size)) "$path" | sha256sum)" = "$(cat "$entry/before" "$entry/added" | sha256sum)" ]; then
        { cat "$entry/before" && tail -c +$((from + size + 1)) "$path"; } >"$scratch/whole" || return
        rewrite "$scratch/whole"
    elif load "$entry/added" && added=$value && [ -n "$added" ]; then
        occurrences "$entry/before"
        before=$found
        occurrences "$path"
        if [ $found -gt $before ]; then
            head=${value%"$added"*}
            printf %s "$head${value#"$head$added"}" >"$scratch/whole" || return
            rewrite "$scratch/whole"
        fi
    fi
    [ -s "$path" ] || [ ! -e "$entry/new" ] || rm "$path"
}

# Prints the mounts from $root down, last made first, with octal escapes for `printf %b`.
mounts() {
    while read -r _ _ _ _ point _; do
        case $point in *\\*) point=$(printf %s "$point" | sed 's/\\/\\0/g') plain=$(printf %b "$point") ;; *) plain=$point ;; esac
        case $plain/ in "$root"/*) set -- "$point" "$@" ;; esac
    done </proc/self/mountinfo
    [ $# = 0 ] || printf '%s\n' "$@"
}

# Whether $root shows other files than its parent holds there. A kubelet may bind its folder onto itself.
is_volume() {
    while read -r _ _ _ source point _; do
        [ "$point" = "$root" ] || continue
        case $root in *"$source") [ "$(stat -c %d "$root")" != "$(stat -c %d "$root/..")" ] || continue ;; esac
        return 0
    done </proc/self/mountinfo
    return 1
}

# Succeeds for a folder that may be entered: never a link or a mount, where someone else's data may be.
may_descend() {
    [ -d "$1" ] && [ ! -L "$1" ] || return
    [ "$1" = "$root" ] || case "$newline$mounted$newline" in *"$newline$1$newline"*) false ;; esac
}
newline='
'

# Removes what is new at or below a path. The entry's folder `kept` mirrors the names that were there before.
remove_additions() {
    if [ ! -e "$entry/kept$1" ]; then
        rm -rf "$1" || fail "$1 is still there."
    elif may_descend "$1"; then
        for each in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if [ -e "$each" ] || [ -L "$each" ]; then remove_additions "$each"; fi
        done
    fi
}

new_mounts() { mounts | while read -r point; do [ -e "$entry/kept$(printf %b "$point")" ] || printf '%s\n' "$point"; done; }

undo_folder() {
    root=$1
    if is_volume; then
        [ -e "$entry/volume" ] || fail "a volume on $root was mounted since the install. Unmount it."
    else
        [ ! -e "$entry/undone" ] || return 0
        [ ! -e "$entry/volume" ] || fail "a volume on $root is no longer mounted. Mount it."
    fi
    new_mounts | while read -r point; do timeout -k 5 60 umount "$(printf %b "$point")"; done
    left=$(new_mounts)
    [ -z "$left" ] || fail "$(printf %b "${left%%"$newline"*}") is still mounted."
    mounted=$(printf %b "$(mounts)")
    remove_additions "$root"
    if [ -d "$root" ]; then flush "$root"; elif [ -d "${root%/*}/" ]; then flush "${root%/*}/"; fi
}

uninstall() {
    doing='the uninstall'
    begin
    if is_ours; then
        revert
        echo 'hostward: the install is undone and checked.' >&2
    elif [ -d "$record" ]; then
        echo 'hostward: nothing to undo. What is on the record is from another install, and stays.' >&2
    else
        echo 'hostward: nothing to undo.' >&2
    fi
}
