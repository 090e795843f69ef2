# Prints a line for each thing that must not pass to another team. It goes by the host, never by the install's record.
# Follows node.sh, volumes.sh and images.sh, in the same shell. Given: $claim, $most, $ledger, $ssh_keys, $cloud_config_notes, $node_must_be_gone.
report() { sort -u | head -n "$most" | sed "s/^/Found $1: /"; }

examine_volume() {
    shown=$(one_line "$name")
    if [ -z "$path" ]; then
        printf '%s\n' "$shown"
    elif [ -n "$doubt" ]; then
        printf '%s\n' "$shown ($doubt)"
    elif matches "${note##*/}" 'inner-* shared-*' && [ "$path" = "$name" ]; then
        drop_note # the disk is still mounted, so the folder above it covers it
    elif ! holds_data; then
        drop_note
    elif [ -n "$redirected" ]; then
        printf '%s\n' "$shown (a link leads from there to $(one_line "$path"))"
    else
        printf '%s\n' "$shown"
    fi
}
# Leaves out each path that is in another. A shared folder stands for no other, since it is never wiped and they are.
fold_paths() {
    shared=$(printf '%s\n' $shared_folders && getent passwd | cut -d: -f6) awk '
        BEGIN { split(ENVIRON["shared"], folders, "\n"); for (each in folders) shared[folders[each]] }
        { paths[NR] = $0; if (!($0 in shared)) parents[$0] }
        END {
            for (each = 1; each <= NR; each++) {
                above = paths[each]; folded = 0
                while (above !~ /\)$/ && sub(/\/[^\/]*$/, "", above)) if (above in parents) folded = 1
                if (!folded) print paths[each]
            }
        }'
}
volumes=$(each_volume examine_volume) || { echo "The volumes could not be examined."; exit 1; }
node=$(signs_of_node)
if [ -n "$volumes" ]; then
    volumes=$(printf '%s\n' "$volumes" | sort -u | fold_paths)
    printf '%s\n' "$volumes" | report volume
    count=$(printf '%s\n' "$volumes" | wc -l)
    [ "$count" -le "$most" ] || echo "Found more volumes: $((count - most))"
    [ -z "$claim" ] || { mkdir -p -m 700 "$notes" && echo "$claim" >"$notes/claim" && flush "$notes/claim"; } || exit
fi
if [ -z "$node" ]; then
    rm -f "$notes/start"
    if [ -s "$images_left" ]; then
        report images <"$images_left"
        rm -f "$image_list" "$image_list.answered" # a later clean-up would take the owner's newer images for the team's
        grep -qxF -- "$(cut -d ' ' -f 2- "$runtime_note" 2>/dev/null)" "$images_left" || rm -f "$runtime_note"
    else
        drop_image_notes
        [ -n "$volumes" ] || rm -rf "$notes"
    fi
fi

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

[ -z "$node" ] || printf '%s\n' "$node" | report node
if [ -n "$node" ] && [ -n "$node_must_be_gone" ]; then
    echo "The node is still there, so the host's record of the install was not whole. $node_must_be_gone"
    exit 1
fi
