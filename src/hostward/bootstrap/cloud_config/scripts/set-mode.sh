# Sets the mode and the owner of $path, after noting the old ones.
note before "$(stat -L -c '%u:%g %a' "$path")"
before=$(recall before)
[ -z "$owner" ] || chown "$owner" "$path"
chmod "${mode:-${before#* }}" "$path" # after chown, which clears the setuid and setgid bits
