# Lists the user's processes outside containers. A container may use the same UID for a user of its own.
processes() {
  for process in $(grep -ls "^Uid:[[:space:]]*$1[[:space:]]" /proc/[0-9]*/status | cut -d/ -f3); do
    if [ "$(readlink "/proc/$process/ns/pid")" = "$(readlink /proc/self/ns/pid)" ]; then say "$process"; fi
  done
}

if noted new-user && uid=$(id -u "$user" 2>/dev/null); then
  [ "$uid" != 0 ] || fail "The user $user has been given the id 0. Remove it by hand."
  loginctl disable-linger "$user" 2>/dev/null || :
  loginctl terminate-user "$user" 2>/dev/null || :
  tries=10
  while running=$(processes "$uid") && [ -n "$running" ] && [ $((tries -= 1)) -gt 0 ]; do
    kill -KILL $running 2>/dev/null || :
    sleep 1
  done
  ! has crontab || crontab -r -u "$user" 2>/dev/null || :
  userdel "$user"
fi
if noted new-user; then
  # userdel takes a group of the user's name with it, even one that was there before.
  gid=$(recall namesake)
  [ -z "$gid" ] || getent group "$user" >/dev/null || groupadd --gid "$gid" "$user"
  ! noted new-mail || rm -f "/var/mail/$user"
  home=$(recall new-home)
  if [ -n "$home" ] && [ -e "$home" ]; then
    if findmnt -ln -o TARGET | home=$(readlink -f "$home") awk 'index($0 "/", ENVIRON["home"] "/") == 1' | grep .; then
      fail "That is mounted in the home of $user. Unmount it; nothing there has been removed."
    fi
    rm -rf "$home"
  fi
fi
before=$(recall shadow)
if [ -n "$before" ] && now=$(getent shadow "$user") && [ "$(say "$now" | cut -d: -f2,3)" != "$before" ]; then
  say "$user:${before%:*}" | chpasswd -e
  changed=${before##*:}
  chage --lastday "${changed:--1}" "$user"
fi
