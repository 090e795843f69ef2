# Functions that create folders and add lines to a file, and note both for the clean-up.
make_folder() { # PATH MODE OWNER, for it and each missing parent
  [ ! -d "$1" ] || return 0
  make_folder "$(dirname "$1")" "$2" "$3"
  also_note folders "$1"
  mkdir -m "$2" "$1"
  chown -h "$3" "$1"
}
add_line() { # FILE LINE; one file a step
  ! grep -qsxF -e "$2" "$1" || return 0
  note file "$(readlink -f "$1")"
  [ -e "$1" ] || note new-file
  also_note lines "$2"
  if [ -s "$1" ] && [ -n "$(tail -c 1 "$1")" ]; then echo >>"$1"; fi
  say "$2" >>"$1"
  flush "$1"
}
