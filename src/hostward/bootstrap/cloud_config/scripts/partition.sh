# Writes a partition table to $device. With no arguments, it erases the disk's partitions.
[ ! -b "$device" ] || [ "$(lsblk -dnro TYPE "$device")" != part ] || fail "$device is a partition, not a disk."
if [ $# = 0 ]; then
  erase "$device"
  exit
fi

found=$(partitions "$device" | cut -d' ' -f2 | xargs)
if say "$found" | grep -qixE -e "$matching"; then
  say "$device has such partitions already, and is left as it is."
  exit
fi
held=$(contents "$device")
if [ -n "$overwrite" ]; then
  erase "$device"
  wipe=always
elif [ -n "$held" ]; then
  say "$device holds $held, and is left as it is. Set overwrite to replace that."
  exit
else
  wipe=never
fi

if [ -b "$device" ]; then bytes=$(blockdev --getsize64 "$device"); else bytes=$(stat -c %s "$device"); fi
{
  say "label: $table"
  while [ $# -gt 2 ]; do
    say "size=$((bytes / 1024 * $1 / 10000))KiB, type=$2"
    shift 2
  done
  say "type=$2"
} | sfdisk --quiet --wipe always --wipe-partitions $wipe "$device"
settle
