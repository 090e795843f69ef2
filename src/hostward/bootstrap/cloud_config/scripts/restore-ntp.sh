# Undoes set-ntp.sh.
if noted config; then
  file=$(recall config)
  rm -f "$file.hostward-new"
  if noted original; then
    cp -a "$notes/original" "$file.hostward-new"
    flush "$file.hostward-new"
    mv -f "$file.hostward-new" "$file"
  else
    rm -f "$file"
  fi
fi
remove_lines
if noted unit && systemctl is-active --quiet "$(recall unit).service" 2>/dev/null; then
  if [ "$(recall was)" = active ]; then action=restart; else action=stop; fi
  systemctl "$action" "$(recall unit).service"
fi
