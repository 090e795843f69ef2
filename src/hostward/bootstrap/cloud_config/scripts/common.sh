# Settings and functions that are put at the start of each module's script.
set -eu
umask 022
export LC_ALL=C
say() { printf '%s\n' "$*"; }
fail() { say "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
need() { has "$1" || fail "This host has no $1. Install $2."; }
# Without -d, the sync of uutils would write every file system to disk, and not only the named files.
flush() { case $(sync --version 2>&1) in *uutils*) sync -d "$@" ;; *) sync "$@" ;; esac; }
