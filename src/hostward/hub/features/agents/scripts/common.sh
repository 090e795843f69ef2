# Shared by the steps and the guard. They are plain shell, since the steps must run under every released agent, and the
# guard runs while no agent does.
#
# A trial is a folder with exactly one of the files `open`, `kept` and `failed`. Renaming `open` decides it: only one
# of two rivals can do that, and it needs no free space.
set -eu

base=/opt/hostward
state=/var/lib/hostward
trial=$base/trial
agent=hostward-agent.service
guard=hostward-agent-trial.service
guard_file=/etc/systemd/system/$guard

fail() {
    printf '%s\n' "$*" >&2
    exit 1
}

# With -f, uutils' sync does what GNU's does. Given only a file, it would sync every file system.
flush() {
    sync -f "$@" 2>/dev/null || sync
}

# A new file takes the SELinux label of its folder, and systemd may start only what is labelled as a program.
relabel() {
    if [ -e /sys/fs/selinux/enforce ] && command -v restorecon >/dev/null; then restorecon -R "$@"; fi
}

property() {
    systemctl show --property="$1" "$agent" | sed 's/^[^=]*=//'
}

is_connected() {
    grep -qs '"state":"connected"' "$state/status.json"
}

give_up() {
    [ -e "$trial/open" ] || return 0
    printf '%s\n' "$@" >"$trial/reason" || true
    mv "$trial/open" "$trial/failed" 2>/dev/null || true
    flush "$base"
}
