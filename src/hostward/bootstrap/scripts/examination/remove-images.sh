# Removes the images that the node has pulled into containerd, so that the next team cannot run them. It writes the socket
# of each runtime in which a team's images may stay to $images_left, which the examination reports.
# Follows node.sh, images.sh and runtime/detect.sh, in the same shell. Given: $known_node as in note-runtime.sh,
# $left_earlier with the sockets that earlier clean-ups reported, and $is_wipe if a person asked for a wipe.
if [ -n "$(signs_of_node)" ]; then
    [ ! -e "$runtime_note" ] || echo "A node is still on the host, so no image is removed."
    exit 0
fi
[ -e "$runtime_note" ] || [ -z "$known_node" ] || note_usual_runtime "$known_node" || exit
left=
# leave_images SOCKET REASON
leave_images() {
    echo "The team's images are not removed from the runtime at $1: $2"
    left="$left$1
"
}
store=$(sed -n "/^ *\[/q; s/^ *root *= *[\"']\(\/[^\"']*\).*/\1/p" /etc/containerd/config.toml 2>/dev/null)
blobs=${store:-/var/lib/containerd}/io.containerd.content.v1.content/blobs
# store_has_images TEST...: every image has a manifest among the blobs. Other files exist as soon as containerd has run.
store_has_images() { [ -n "$(find "$blobs" -type f "$@" -print -quit 2>/dev/null)" ]; }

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
# pulled_images [FILE]: prints the names of the images that have a name with a digest, which every pull gives.
# With FILE it prints only those that are newer than FILE, and fails if it cannot tell. An image's id names the blob of
# its configuration, which is as old as the image is on this host.
pulled_images() {
    {
        [ -z "$1" ] || find "$blobs/sha256" -type f -newer "$1" -exec printf 'newer %s\n' {} + -o -exec printf 'older %s\n' {} +
        printf '%s\n' "$images"
    } 2>/dev/null | awk -v by_age="$1" '
        $1 == "newer" || $1 == "older" { age = $1; sub(/.*\//, "sha256:"); age_of_id[$0] = age; next }
        NF { digest[$1] = $2 }
        $1 ~ /@sha256:/ { was_pulled[$2] }
        $1 in age_of_id { age_of[$2] = age_of_id[$1] }
        END {
            for (each in was_pulled) if (by_age && !(each in age_of)) exit 1
            for (name in digest) if (digest[name] in was_pulled && age_of[digest[name]] != "older") print name
        }'
}
# remove_images LINES: takes the lines of new_images or pulled_images.
remove_images() {
    printf '%s\n' "$1" | while read -r name original; do
        [ -z "$original" ] || ctr_images tag --force "$original" "$name" >/dev/null || exit
    done || exit
    names=$(printf '%s\n' "$1" | awk 'NF == 1')
    [ -n "$names" ] || return 0
    (set -f && ctr_images rm --sync $names >/dev/null) || exit
    echo "Removed the team's images."
}
# clean_containerd LIST SINCE: each is a note, which need not exist, that tells the host's own images from the team's.
clean_containerd() {
    if ! images=$(list_images); then
        without_containerd "$2"
    elif [ -e "$1" ]; then
        changes=$(new_images) && remove_images "$changes" || exit
    elif [ -e "$2" ] && changes=$(pulled_images "$2"); then
        remove_images "$changes"
    elif [ -n "$is_wipe" ]; then
        changes=$(pulled_images) && remove_images "$changes" || exit
    elif [ -n "$(pulled_images)" ]; then
        leave_images $containerd_socket "nothing tells them from images that the host had before."
    fi
}
# A containerd that Hostward installed is gone by now. One that a cloud-config installed is not.
without_containerd() {
    if [ -e "$1" ]; then set -- -newer "$1"; else set --; fi
    if command -v containerd >/dev/null || command -v ctr >/dev/null; then
        if [ -e "$image_list.answered" ] || store_has_images "$@"; then
            echo "containerd does not answer, so the team's images cannot be removed. Start it."
            command -v ctr >/dev/null || echo "Install its client, ctr, too."
            exit 1
        fi
    elif store_has_images "$@"; then
        leave_images $containerd_socket "containerd is no longer installed, but its store is still there."
    fi
}
shared_store="it may share its store with the host's own containers."

if [ -e "$runtime_note" ]; then
    read -r _ node_socket <"$runtime_note"
    case $node_socket in
    "$containerd_socket") clean_containerd "$image_list" "$images_since" ;;
    "$rancher_socket") ;; # the store of k3s or RKE2 was removed together with the node
    *) [ ! -e "$node_ran" ] && [ -z "$known_node" ] || leave_images "$node_socket" "$shared_store" ;;
    esac
fi
while read -r socket; do
    case $socket in
    "") ;;
    "$containerd_socket") clean_containerd "" "" ;;
    *) leave_images "$socket" "$shared_store" ;;
    esac
done <<SOCKETS
$left_earlier
SOCKETS

if [ -z "$left" ]; then
    # The notes stay until the examination, so that a retry of this step goes by the same list.
    rm -f "$images_left"
else
    note_claim && printf %s "$left" >"$images_left" && flush "$images_left"
fi
