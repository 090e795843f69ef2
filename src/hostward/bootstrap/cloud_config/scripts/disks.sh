# Functions that inspect and erase disks.
need wipefs util-linux
need sfdisk "the package fdisk or util-linux"
settle() { ! has udevadm || udevadm settle --timeout=60 || :; }
# Prints a line for each partition, with its device and its type.
partitions() { sfdisk --dump "$1" 2>/dev/null | sed -n 's/^\(.*[^ ]\) *: start=.* type=\([0-9A-Fa-f-]*\).*/\1 \2/p'; }
# Prints what a device contains, by any known signature. An empty partition table counts as nothing.
contents() {
  signatures=$(wipefs --noheadings --output TYPE "$1") || fail "Cannot read $1."
  if [ -n "$(partitions "$1")" ]; then
    say partitions
  else
    say "$signatures" | sed '/^\(gpt\|PMBR\|dos\|\) *$/d' | sort -u | xargs
  fi
}
erase() {
  if [ -b "$1" ] && lsblk -nro TYPE,MOUNTPOINT "$1" | awk '$2 != "" || (NR > 1 && $1 != "part")' | grep -q .; then
    fail "$1 is in use, so it is not overwritten."
  fi
  # Without --force, wipefs too refuses a device that is in use.
  for partition in $(partitions "$1" | cut -d' ' -f1); do
    [ ! -b "$partition" ] || wipefs --all --quiet "$partition"
  done
  wipefs --all --quiet "$1"
  [ -z "$(wipefs "$1")" ] || wipefs --all --quiet --force "$1" # a partition table that is not on a whole disk
  settle
}

settle
[ -b "$device" ] || [ -f "$device" ] || fail "This host has no disk $device."
device=$(readlink -f "$device")
