# Notes when a team's install begins, by the clock that also dates the host's files. wire/examination.py describes the notes.
# Follows volumes.sh, in the same shell. Given: $claim, $team, $may_run_etcd, $system_trees and $scan_seconds.
[ "$(cat "$notes/claim" 2>/dev/null)" != "$claim" ] || exit 0
set -e
mkdir -p -m 700 "$notes"
cd "$notes"
rm -f start ./*.disk
[ -e format ] || echo "$notes_format" >format
if [ -e "$etcd_member" ] || [ -z "$may_run_etcd" ]; then echo yes; else echo no; fi >owners-etcd
: >start
if [ "$(cat team 2>/dev/null)" != "$team" ]; then echo "$team" >team; fi

# Lists the files that are dated in the future, which would otherwise later count as the team's.
set -f --
for tree in $system_trees; do set -- "$@" -path "$tree" -prune -o; done
for type in $(mount_table '{ print type }' | sort -u); do
    matches "$type" "$local_file_systems" || set -- "$@" -fstype "$type" -prune -o
done
timeout "$scan_seconds" find / "$@" -cnewer start -exec stat -c '%i:%.9W' {} + >>ahead 2>/dev/null || :
flush start team owners-etcd ahead
echo "$claim" >claim
flush claim .
