# Runs one script at a time, with time limits, and redacts secrets from its output. Given: $home, the record's folder.
export PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin HOME=/root LANG=C.UTF-8
record=$home/record scratch=$home/scratch child= stumbled= seconds=600

new_scratch() { fail "$home has gone, and the record with it."; }
flush() { case $(sync --version 2>&1) in *uutils*) sync -d "$@" ;; *) sync "$@" ;; esac 2>/dev/null || sync; }

begin() {
    for tool in awk flock sha256sum timeout; do
        command -v $tool >/dev/null || fail "this host lacks the program $tool."
    done
    # The last script to finish removes the folder if it is empty, so the lock file that was waited for may be gone.
    until [ /proc/self/fd/9 -ef "$home/lock" ]; do
        mkdir -p "$home" && [ -O "$home" ] || fail "$home cannot be used. Run this as root."
        command exec 9>>"$home/lock" || { [ ! -d "$home" ] && continue; } || fail "cannot write in $home."
        flock 9 || fail "cannot lock $home/lock."
    done
    trap leave EXIT
    trap '[ -z "$child" ] || end_child; fail "it was stopped."' HUP INT TERM
    # Whoever reads the output may go away, which must not cut a step short.
    trap : PIPE
    rm -rf "$scratch" "$home/old" && mkdir "$scratch" && : >"$scratch/secrets" || fail "cannot write in $home."
    [ ! -d "$record" ] || [ "$(cat "$record/format")" = 1 ] || fail "$record is in a format that this script does not know."
}

leave() {
    rm -rf "$scratch"
    [ -d "$record" ] || { rm -rf "$home/old" "$home/uninstall.sh" "$home/lock" && rmdir "$home" 2>/dev/null; }
}

is_ours() { [ -d "$record" ] && [ "$(cat "$record/name")" = "$claim" ]; }
forget() { mv "$record" "$home/old" && flush "$home" && rm -rf "$home/old" || fail "cannot remove $record."; }

end_child() {
    kill "$child" 2>/dev/null && wait "$child"
    kill -s KILL -- "-$child" 2>/dev/null
}

# `timeout` keeps the lock, so a step that outlives this script is waited for. A daemon that the step starts does not.
execute() {
    rm -f "$scratch/output"
    started=$(date +%s)
    timeout -k 5 "$seconds" /bin/sh -c 'umask 022 && exec /bin/sh "$0" 9>&-' "$1" </dev/null >"$scratch/output" 2>&1 &
    child=$!
    wait "$child" 2>/dev/null
    code=$?
    late=
    case $code in 124 | 137) [ $(($(date +%s) - started)) -lt "$seconds" ] || { late=yes && end_child; } ;; esac
    child=
    tr -d '\000' <"$scratch/output" | LC_ALL=C secrets=$scratch/secrets awk '
        BEGIN { while ((getline line < ENVIRON["secrets"]) > 0) if (line != "") secret[++count] = line }
        {
            for (i = 1; i <= count; i++) {
                shown = ""
                while (at = index($0, secret[i])) {
                    shown = shown substr($0, 1, at - 1) "[redacted]"
                    $0 = substr($0, at + length(secret[i]))
                }
                $0 = shown $0
            }
            print
        }' | tail -c 16384 >"$scratch/shown"
    cat "$scratch/shown" >&2
    stumbled=$(grep -a '^Failed on the way: ' "$scratch/shown" || printf %s "$stumbled")
    [ -z "$late" ] || fail "stopped after $seconds seconds."
    return "$code"
}
