# Undoes set-mode.sh.
if noted before && [ -e "$path" ]; then
  before=$(recall before)
  chown "${before% *}" "$path"
  chmod "${before#* }" "$path"
fi
