# Undoes mount.sh.
if noted swap && swap_is_on "$(recall swap)"; then swapoff "$(recall swap)"; fi

target=$(recall target)
is_ours() { noted mounts && [ "$(mounted_on "$target")" -gt "$(recall mounts)" ]; }
if is_ours; then
  stop_runtimes "$target"
  findmnt -ln -o TARGET | top=$target awk 'index($0, ENVIRON["top"] "/") == 1' | sort -r | while IFS= read -r point; do
    umount "$point" 2>/dev/null || : # one that the volume only hides is not ours, and cannot be reached
  done
  while is_ours; do umount "$target" || fail "$target is still in use. Stop what uses it."; done
fi
remove_lines
reload
