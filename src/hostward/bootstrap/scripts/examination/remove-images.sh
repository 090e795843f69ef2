# Removes the images that containerd has gained since note-images.sh ran, so that the next team cannot run them.
# If any may stay, so does $runtime_note, and the examination reports that.
# Follows node.sh and images.sh, in the same shell. Given: $rancher_socket, and $is_wipe if a person asked for a wipe.
[ -e "$runtime_note" ] || exit 0
if [ -n "$(signs_of_node)" ]; then
    echo "A node is still on the host, so no image is removed."
    exit 0
fi
finish() {
    rm -f "$image_list" "$image_list.answered" "$images_since" "$runtime_note"
    exit
}
leave_images() {
    echo "The team's images are not removed: $1"
    exit 0
}
read -r _ node_socket <"$runtime_note"
case $node_socket in
"$containerd_socket") ;;
"$rancher_socket") finish ;; # the store of k3s or RKE2 was removed together with the node
*) leave_images "the node's runtime, at $node_socket, may share its store with the host's own containers." ;;
esac

store=$(sed -n "/^ *\[/q; s/^ *root *= *[\"']\(\/[^\"']*\).*/\1/p" /etc/containerd/config.toml 2>/dev/null)
blobs=${store:-/var/lib/containerd}/io.containerd.content.v1.content/blobs
# Every image has a manifest among the blobs. The store's other files exist as soon as containerd has run.
store_has_images() { [ -n "$(find "$blobs" -type f -print -quit 2>/dev/null)" ]; }
if ! images=$(list_images); then
    # A containerd that Hostward installed is gone by now. One that a cloud-config installed is not.
    if command -v containerd >/dev/null || command -v ctr >/dev/null; then
        if [ -e "$image_list.answered" ] || store_has_images; then
            echo "containerd does not answer, so the team's images cannot be removed. Start it."
            command -v ctr >/dev/null || echo "Install its client, ctr, too."
            exit 1
        fi
    elif store_has_images; then
        leave_images "containerd is no longer installed, but its store is still there."
    fi
    finish
fi

# Prints each name that points to new content. If the name pointed to older content that is still there, as after a pull
# of a newer `latest`, the line also has another name of that older content.
# An image's id, `sha256:ID`, names the same content under any manifest. A pull of an image that was imported moves the id
# and the tag to the registry's manifest, whose digest is therefore not new.
new_images() {
    printf '%s\n' "$images" | list=$image_list awk '
        BEGIN { while ((getline <ENVIRON["list"]) > 0) { old_digest[$1] = $2; is_old[$2] } }
        NF { digest[$1] = $2 }
        END {
            for (name in digest) if (name ~ /^sha256:/ && name in old_digest) {
                is_old[digest[name]]
                name_of[old_digest[name]] = name
            }
            for (name in digest) if (digest[name] in is_old) name_of[digest[name]] = name
            for (name in digest) if (!(digest[name] in is_old)) print name, name_of[old_digest[name]]
        }'
}
# With no list, prints the names of the images that the kubelet pulled. Only a pull gives an image a name with a digest.
# An image's id names the blob of its configuration, which is as old as the image is on this host.
pulled_images() {
    older=
    if [ -z "$is_wipe" ] && [ -e "$images_since" ]; then
        older=$(find "$blobs/sha256" -type f ! -newer "$images_since" 2>/dev/null)
    fi
    printf '%s\n%s\n' "$older" "$images" | awk '
        /^\// { sub(/.*\//, "sha256:"); is_older_id[$0]; next }
        NF { digest[$1] = $2 }
        $1 ~ /@sha256:/ { was_pulled[$2] }
        $1 in is_older_id { is_old[$2] }
        END { for (name in digest) if (digest[name] in was_pulled && !(digest[name] in is_old)) print name }'
}
if [ -e "$image_list" ]; then
    changes=$(new_images) || exit
else
    changes=$(pulled_images) || exit
    if [ -n "$changes" ] && [ -z "$is_wipe" ] && [ ! -e "$images_since" ]; then
        leave_images "nothing tells them from images that the host had before."
    fi
fi
printf '%s\n' "$changes" | while read -r name original; do
    [ -z "$original" ] || ctr_images tag --force "$original" "$name" >/dev/null || exit
done || exit
set -f
names=$(printf '%s\n' "$changes" | awk 'NF == 1')
if [ -n "$names" ]; then
    ctr_images rm --sync $names >/dev/null || exit
    echo "Removed the images that were added since the install."
fi
finish
