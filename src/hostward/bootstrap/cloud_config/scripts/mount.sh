# Adds one line to /etc/fstab, and mounts the volume or turns on the swap space.
use_first_partition
line=$(printf '%s\t%s\t%s\t%s,comment=hostward\t%s\t%s' "$spec" "$place" "$type" "$options" "$dump" "$order")

if [ "$type" = swap ]; then column=1 value=$spec; else column=2 value=$place; fi
listed=$(cat /etc/fstab 2>/dev/null | value=$value awk -v n=$column '
  $1 !~ /^#/ && ($n == ENVIRON["value"] || $n == ENVIRON["value"] "/") { print $1; exit }')
[ -z "$listed" ] || [ "$listed" = "$spec" ] || fail "/etc/fstab mounts $listed on $target already. Take that line out."

if [ "$type" != swap ]; then
  make_folder "$target" 755 0:0
  target=$(readlink -f "$target")
  note target "$target"
  note mounts "$(mounted_on "$target")"
  stop_runtimes "$target"
  # With a table of this one line, mount skips what is mounted already, and obeys noauto and nofail.
  note table "$spec $place $type $options_now 0 0"
  mount --all --fstab "$notes/table"
  [ "$(mounted_on "$target")" != 0 ] || say "Nothing is mounted on $target now, which its options allow."
elif ! swap_is_on "$source"; then
  note swap "$source"
  case ,$options, in *,noauto,*) ;; *) swapon --options "$options" "$source" ;; esac
fi
[ -n "$listed" ] || add_line /etc/fstab "$line"
reload
