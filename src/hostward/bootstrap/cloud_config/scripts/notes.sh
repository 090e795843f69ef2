# Functions for a step's notes. A note is written before the change that it describes. The first note of a name is kept,
# because it has the original state.
noted() { [ -e "$notes/$1" ]; }
recall() { ! noted "$1" || cat "$notes/$1"; }
note() { noted "$1" || also_note "$@"; }
also_note() {
  [ -d "$notes" ] || mkdir "$notes"
  { recall "$1" && say "${2-}"; } >"$notes/.new"
  flush "$notes/.new"
  mv "$notes/.new" "$notes/$1"
  flush "$notes" "$notes/.."
}
