# Lists the images that containerd has before an install, so that the clean-up can remove only the newer ones.
# A retry keeps the first attempt's list. Follows images.sh and runtime/detect.sh, in the same shell.
# Given: $distribution, and $cri_socket if the install chooses the runtime.
set -e
mkdir -p -m 700 "$notes"
was_noted=
[ ! -e "$runtime_note" ] || was_noted=yes
# This is only the expected runtime, since a cloud-config may bring another. note-runtime.sh corrects it at the clean-up,
# so the list is made whichever runtime is expected.
expected=${cri_socket:-$(cri_sockets | head -n 1)}
note_expected_runtime() { note_runtime "$distribution" "${expected:-$containerd_socket}"; }
# A new list would count the images of an earlier attempt, or those that a clean-up has left, as the host's own.
if [ -n "$was_noted" ] || [ -e "$image_list" ]; then
    note_expected_runtime
    exit 0
fi
has_image_store() {
    [ -S $containerd_socket ] || [ -n "$(ls -A /var/lib/containerd 2>/dev/null | grep -vx lost+found)" ] ||
        grep -qsE '^ *root *=' /etc/containerd/config.toml
}
if list_images >"$image_list.new"; then
    : >"$image_list.answered"
elif has_image_store; then
    rm -f "$image_list.new"
    : >"$images_since"
fi
if [ -e "$image_list.new" ]; then
    flush "$image_list.new"
    mv "$image_list.new" "$image_list"
fi
note_expected_runtime
