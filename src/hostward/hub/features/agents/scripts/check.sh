if [ -z "$running" ] || [ "$(property MainPID)" != "$PPID" ]; then
    fail "This agent was not installed by an enrolment line, so the hub cannot replace it. Upgrade it by hand."
fi
done_if_current
for tool in curl tar gzip sha256sum flock; do
    command -v $tool >/dev/null || fail "This host has no $tool. Install it."
done
lock
[ "$(readlink "$base/current")" = "$running" ] ||
    fail "$base/current is not the agent that runs. On the host: systemctl restart $agent"

rm -rf "$trial" "$base/.trial" "$base/.new"
for old in "$base"/????????????????; do
    case ${old##*/} in
    "$running" | *[!0-9a-f]*) ;;
    *) rm -rf "$old" ;;
    esac
done
# The df of uutils has no -m.
free=$(df -Pk "$base" | { read -r _ && read -r _ _ _ kib _ && echo $((kib / 1024)); })
[ "$free" -ge "$needed_mib" ] ||
    fail "The new agent needs $needed_mib MiB in $base, where $free MiB are free. Nothing was changed."
