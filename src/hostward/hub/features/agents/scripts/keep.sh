# Keeps the new agent. This is a step of its own, since only an agent that is still alive can begin a step.
done_if_current
[ "$running" != "$new" ] || mv "$trial/open" "$trial/kept" 2>/dev/null || true
[ -e "$trial/kept" ] || report_failure
flush "$base"
flock -w 60 "$base" true || true
echo "The old agent stays in $base/$(readlink "$trial/old") until the next upgrade."
