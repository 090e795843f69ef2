# File functions for the scripts that stand in for the agent. Content is handled only by built-in commands and private
# files, so it shows on no command line.
# Given: $scratch, a private folder; $tag, which keeps temporary files apart from the data's files; `new_scratch`; and
# `flush FILE...`.
umask 077
cd / || exit 1
doing='the start'

fail() {
    printf 'hostward: %s failed: %s\n' "$doing" "$1" >&2
    exit 1
}

# step NUMBER NAME SECONDS
step() {
    doing="step $1 of $steps ($2)" seconds=$3
    # The step before may have emptied the folder, or mounted something over it.
    [ -d "$scratch" ] && [ -O "$scratch" ] || new_scratch
    printf 'hostward: %s\n' "$doing" >&2
}

# Each puts its argument where the next `write`, `append` or `run` takes it from. `bytes` expands octal escapes.
text() { printf %s "$1" >"$scratch/data" || fail "cannot write in $scratch."; }
bytes() { printf %b "$1" >"$scratch/data" || fail "cannot write in $scratch."; }

# Sets $path, $parent and $draft. A link is followed, and stays a link.
resolve_target() {
    path=$1
    if [ -L "$path" ]; then
        path=$(readlink -m "$1" 2>/dev/null || readlink -f "$1" && echo .) || fail "cannot follow the link $1."
        path=${path%??}
    fi
    parent=${path%/*}
    draft=$parent/.hostward-$tag
    parent=${parent:-/}
}

make_parent() {
    [ ! -e "$path" ] || [ -f "$path" ] || fail "$path is there and is not a regular file."
    (umask 022 && mkdir -p "$parent") || fail "cannot make $parent."
}

# set_mode_and_owner FILE MODE OWNER. The mode comes last, because chown clears the setuid and setgid bits.
set_mode_and_owner() { { [ -z "$3" ] || chown "$3" "$1"; } && chmod "$2" "$1"; }

# place SOURCE MODE OWNER: replaces $path atomically. A mounted file, like a container's /etc/hosts, is written in
# place.
place() {
    rm -f "$draft"
    if (set -C && cat "$1" >"$draft") && set_mode_and_owner "$draft" "$2" "$3" && flush "$draft"; then
        mv -f "$draft" "$path" 2>/dev/null && flush "$parent" && return
        rm -f "$draft"
        [ -f "$path" ] && set_mode_and_owner "$path" "$2" "$3" && cat "$1" >"$path" && return
    fi
    rm -f "$draft"
    fail "cannot write $path."
}

# The file keeps the mode and the owner that it has.
rewrite() { place "$1" "$(stat -c %a "$path")" "$(stat -c %u:%g "$path")"; }
