#!/bin/sh
# Links are resolved first, so that a running agent keeps to its own version when `current` moves on.
self=$(readlink -f -- "$0") || exit
root=${self%/bin/hostward}
exec "$root/bin/python3.12" -I -B -X utf8 "$root/libexec/hostward" "$@"
