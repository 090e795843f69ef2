# Points the host's time service at $servers and $pools, and starts it.
first_file() { for path; do if [ -f "$path" ]; then say "$path" && return; fi; done; }
runs() { systemctl is-active --quiet "$1.service" 2>/dev/null; }
is_installed() { for top in /etc /usr/lib /lib; do [ ! -f "$top/systemd/system/$1.service" ] || return 0; done; false; }

# The client that runs; else the first that is installed.
unit=$(recall unit)
for test in runs is_installed; do
  for candidate in $units; do
    if [ -z "$unit" ] && $test "$candidate"; then unit=$candidate; fi
  done
done
[ -n "$unit" ] || [ -z "$required" ] || fail "This host has no $required. Install it, or leave ntp_client out."
unit=${unit:-systemd-timesyncd}
note was "$(! runs "$unit" || say active)"
note unit "$unit"

if [ -n "$servers$pools" ]; then
  case $unit in
  chrony*) file=$(first_file /etc/chrony/chrony.conf /etc/chrony.conf) ;;
  ntp*) file=$(first_file /etc/ntpsec/ntp.conf /etc/ntp.conf) ;;
  *) file=/etc/systemd/timesyncd.conf.d/cloud-init.conf ;;
  esac
  [ -n "$file" ] || fail "The configuration file of $unit is not in any usual place."
  make_folder "$(dirname "$file")" 755 0:0
  file=$(readlink -f "$file")
  if ! noted config; then
    if [ -e "$file" ]; then cp -a "$file" "$notes/original" && flush "$notes/original"; fi
    note config "$file"
  fi
  ! noted original || cp -a "$notes/original" "$file.hostward-new"
  if [ "$unit" = systemd-timesyncd ]; then
    # The empty setting drops the servers of files that are read before this one.
    printf '# Written by Hostward\n[Time]\nNTP=\nNTP=%s\n' "$(echo $servers $pools)"
  else
    sed -E 's/^[[:space:]]*(server|pool|sourcedir)[[:space:]]/# &/' "$notes/original"
    printf '\n# Added by Hostward\n'
    for name in $pools; do say "pool $name iburst"; done
    for name in $servers; do say "server $name iburst"; done
  fi >"$file.hostward-new"
  flush "$file.hostward-new"
  mv -f "$file.hostward-new" "$file"
fi
if ! is_installed "$unit"; then
  say "This host has no time service. The servers are set for $unit: install it."
elif [ "$(systemctl is-enabled "$unit.service" 2>/dev/null)" = masked ] || [ ! -d /run/systemd/system ]; then
  say "$unit is masked, or systemd does not run, so it is not started."
else
  systemctl restart "$unit.service"
fi
