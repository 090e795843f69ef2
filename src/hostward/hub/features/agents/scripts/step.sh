# A step's parent is the agent. A folder in $base is named after its bundle's checksum.
program=$(readlink "/proc/$PPID/exe")
# /opt may be a link, as on Fedora CoreOS, and the kernel gives the path that it leads to.
running=${program#"$(readlink -f "$base")/"}
running=${running%%/*}
new=$(printf %.16s "$sha256")

has_trial() {
    [ "$(cat "$trial/task" 2>/dev/null)" = "$task" ]
}

done_if_current() {
    if [ "$running" = "$new" ] && ! has_trial; then
        echo "The host runs this build already."
        exit 0
    fi
}

# The enrolment line and the guard take the same lock.
lock() {
    exec 9<"$base"
    flock -w 90 9 || fail "Something else is installing an agent on this host."
}

# Only the old agent reports a failure, and so proves that it is back. The new one waits here to be stopped.
report_failure() {
    while [ "$running" = "$new" ]; do sleep 1; done
    flock -w 60 "$base" true || true
    [ -s "$trial/reason" ] || fail "The new agent did not work, so the host went back to the old one."
    fail "$(cat "$trial/reason")"
}
