# Lists the images that containerd has before an install, so that the clean-up can remove only the newer ones.
# A retry keeps the first attempt's list. Follows images.sh and runtime/detect.sh, in the same shell.
# Given: $distribution, and $cri_socket if the install chooses the runtime.
set -e
drop_notes_of_other_claims
# This is only the expected runtime, since a cloud-config may bring another. note-runtime.sh corrects it at the clean-up,
# so the list is made whichever runtime is expected.
if [ -n "$cri_socket" ]; then note_runtime "$distribution" "$cri_socket"; else note_usual_runtime "$distribution"; fi
[ ! -e "$image_list" ] && [ ! -e "$images_since" ] || exit 0
has_image_store() {
    [ -S $containerd_socket ] || [ -n "$(ls -A /var/lib/containerd 2>/dev/null | grep -vx lost+found)" ] ||
        grep -qsE '^ *root *=' /etc/containerd/config.toml
}
if list_images >"$image_list.new"; then
    : >"$image_list.answered"
elif has_image_store; then
    rm -f "$image_list.new"
    : >"$images_since"
    flush "$notes"
    exit 0
fi
flush "$image_list.new"
mv "$image_list.new" "$image_list"
flush "$notes"
