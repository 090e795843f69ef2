# Creates a file system for one entry of fs_setup.
if [ "$filesystem" = swap ]; then program=mkswap; else program=mkfs.$filesystem; fi
is_wanted() {
  [ "$held" = "$signature" ] || return 1
  [ "$partition" = any ] || [ "$(blkid -p -s LABEL -o value "$1")" = "$label" ]
}

case $partition in
none) candidates=$device ;;
auto | any)
  # Boot loaders' partitions and extended ones only look empty.
  candidates=$(partitions "$device" | grep -viE ' (5|f|85|41|21686148-.*|9E1A2D38-.*|E3C9E316-.*)$' | cut -d' ' -f1)
  [ -n "$(partitions "$device")" ] || candidates=$device
  ;;
*)
  candidates=$(partitions "$device" | cut -d' ' -f1 | grep -xF -e "$device$partition" -e "${device}p$partition" \
    -e "$device-part$partition") || fail "$device has no partition $partition."
  ;;
esac

target=
for candidate in $candidates; do
  held=$(contents "$candidate")
  case $overwrite:$partition in
  yes:none | yes:[0-9]*) ;;
  *) if is_wanted "$candidate"; then
    say "$candidate holds such a file system already, and is left as it is."
    exit
  fi ;;
  esac
  if [ -z "$held" ] || [ "$held" = "$replace" ]; then target=${target:-$candidate}; fi
done
if [ -z "$target" ]; then
  # Of a disk's partitions, only one that is named is overwritten.
  case $partition in
  auto | any) [ "$candidates" = "$device" ] || fail "$device has no empty partition. Name one, and set overwrite." ;;
  esac
  [ -n "$overwrite" ] || fail "$candidates holds other data ($held), and is left as it is. Set overwrite to replace that."
  target=$candidates
fi

need "$program" "the tools for $filesystem"
erase "$target"
"$program" "$@" "$target"
settle
