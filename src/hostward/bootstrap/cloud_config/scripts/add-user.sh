# Creates $user unless it exists, and sets its password and lock.
need useradd "the package passwd or shadow-utils"
if ! getent passwd "$user" >/dev/null; then
  for group in $groups; do make_group "$group"; done
  home=${home:-$(useradd -D | sed -n 's/^HOME=//p')/$user}
  [ -z "$makes_home" ] || [ -e "$home" ] || [ -L "$home" ] || note new-home "$home"
  [ -e "/var/mail/$user" ] || note new-mail
  note namesake "$(getent group "$user" | cut -d: -f3)"
  note new-user
  useradd "$@" "$user" || { rm -f "$notes/new-user" "$notes/new-home"; exit 1; }
elif ! noted new-user; then
  say "The user $user is there already, and keeps its home, shell and groups."
  note shadow "$(getent shadow "$user" | cut -d: -f2,3)"
  first_hash=
fi
# Through a pipe from a built-in, so that no password is on a command line.
[ -z "$first_hash" ] || say "$user:$first_hash" | chpasswd -e
[ -z "$plain" ] || say "$user:$plain" | chpasswd
[ -z "$hash" ] || say "$user:$hash" | chpasswd -e
[ -z "$lock" ] || usermod --lock "$user"
