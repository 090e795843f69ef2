# Removes the network policy enforcer, with its key and its rules. It runs once the pods have gone, so none is ever open.
unit_file=/etc/systemd/system/$unit
if [ -e "$unit_file" ]; then
    systemctl --quiet disable --now --no-reload "$unit" || exit
    rm -f "$unit_file"
    systemctl daemon-reload
    systemctl reset-failed "$unit" 2>/dev/null
fi
if [ -d "$folder" ] && command -v nft >/dev/null; then
    printf %s "$removal" | nft -f - || exit
fi
rm -rf "$runtime_folder" "$folder"
