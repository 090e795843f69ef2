# Creates the folder of notes. Another install's notes are discarded, and its changes stay on the host for good.
if [ "$(cat "$folder/owner" 2>/dev/null)" != "$owner" ]; then
  rm -rf "$folder"
  mkdir -m 700 "$folder"
  say "$owner" >"$folder/owner"
  flush "$folder/owner" "$folder" "$folder/.."
fi
