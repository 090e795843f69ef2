# Removes only the lines that the step added, so that later edits by others stay.
remove_lines() {
  file=$(recall file)
  if noted lines && [ -f "$file" ]; then
    [ "$(readlink -f "$file")" = "$file" ] || fail "$file has become a link. Put the file back."
    draft=$file.hostward-new
    rm -f "$draft"
    cp -a "$file" "$draft"
    grep -avxF -f "$notes/lines" "$file" >"$draft" || [ $? = 1 ]
    flush "$draft"
    mv -f "$draft" "$file"
    if noted new-file && [ ! -s "$file" ]; then rm "$file"; fi
    flush "$(dirname "$file")"
  fi
  recall folders | sort -r | while IFS= read -r folder; do rmdir "$folder" 2>/dev/null || :; done
}
