# Removes the images that containerd has gained since note-images.sh ran, so that the next team cannot run them.
# Follows node.sh and images.sh, in the same shell.
[ -e "$image_list" ] || exit 0
if [ -n "$(signs_of_node)" ]; then
    echo "A node is still on the host, so no image is removed."
    exit 0
fi
if ! images=$(list_images); then
    if [ -e "$image_list.answered" ] && command -v ctr >/dev/null; then
        echo "containerd does not answer, so the team's images cannot be removed. Start it."
        exit 1
    fi
    images= # the runtime was removed together with the node
fi

# Prints each name that points to new content. If the name pointed to older content that is still there, as after a pull
# of a newer `latest`, the line also has another name of that older content.
new_images() {
    printf '%s\n' "$images" | list=$image_list awk '
        BEGIN { while ((getline <ENVIRON["list"]) > 0) { old_digest[$1] = $2; is_old[$2] } }
        NF { if ($2 in is_old) name_of[$2] = $1; else is_new[$1] }
        END { for (name in is_new) print name, name_of[old_digest[name]] }'
}
changes=$(new_images) || exit
printf '%s\n' "$changes" | while read -r name original; do
    [ -z "$original" ] || ctr_images tag --force "$original" "$name" >/dev/null || exit
done || exit
set -f
names=$(printf '%s\n' "$changes" | awk 'NF == 1')
if [ -n "$names" ]; then
    ctr_images rm --sync $names >/dev/null || exit
    echo "Removed the images that were added since the install."
fi
rm -f "$image_list" "$image_list.answered"
