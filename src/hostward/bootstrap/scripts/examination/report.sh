# Prints a line for each thing that must not pass to another team. It goes by the host, never by the install's record.
# Follows node.sh and volumes.sh, in the same shell. Given: $most, $ledger, $ssh_keys, $cloud_config_notes, $node_must_be_gone.
report() { sort -u | head -n "$most" | sed "s/^/Found $1: /"; }

examine_volume() {
    if [ -z "$path" ]; then
        echo "the path in the damaged file $note"
    elif disk_is_away; then
        echo "$(one_line "$path") (its disk is not mounted)"
    elif holds_data; then
        printf '%s\n' "$(one_line "$path")"
    elif [ -n "$note" ]; then
        rm -f "$note"
    fi
}
volumes=$(each_volume examine_volume) || { echo "The volumes could not be examined."; exit 1; }
set -- "$notes"/*.note
[ -e "$1" ] || rm -rf "$notes"
[ -z "$volumes" ] || printf '%s\n' "$volumes" | report volume

# The agent has removed the team's accounts that are in its ledger, and the record those of a cloud-config.
{
    for file in "$ssh_keys"/*; do
        uid=$(id -u -- "${file##*/}" 2>/dev/null) || continue
        [ -e "$ledger/$uid.json" ] || printf '%s\n' "${file##*/}"
    done
    for folder in "$cloud_config_notes"/user-*; do
        ! id -u -- "${folder##*/user-}" >/dev/null 2>&1 || printf '%s\n' "${folder##*/user-}"
    done
} | report account

node=$(signs_of_node)
[ -z "$node" ] || printf '%s\n' "$node" | report node
if [ -n "$node" ] && [ -n "$node_must_be_gone" ]; then
    echo "The node is still there, so the host's record of the install was not whole. $node_must_be_gone"
    exit 1
fi
