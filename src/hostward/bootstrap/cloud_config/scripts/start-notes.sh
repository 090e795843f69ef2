# Notes of another install are void: what they describe was left on the host, and is its own now.
if [ "$(cat "$folder/owner" 2>/dev/null)" != "$owner" ]; then
  rm -rf "$folder"
  mkdir -m 700 "$folder"
  say "$owner" >"$folder/owner"
  flush "$folder/owner" "$folder" "$folder/.."
fi
