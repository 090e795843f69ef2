# Follows replace-file.sh and runtime.sh. Restarting containerd leaves its containers running.
kept=$staged/old
restart_containerd() {
    owns_containerd || return 0
    systemctl reset-failed containerd.service 2>/dev/null
    timeout "$wait" systemctl restart containerd.service || return
    # containerd starts even when its CRI plugin has failed.
    /usr/local/bin/ctr plugins ls | grep -qE '^io.containerd.grpc.v1 +cri .* ok *$'
}
# Puts back what runtime-switch.sh has kept, and removes the programs that were new.
restore_runtime() {
    [ -d "$kept" ] || return 0
    while read -r source target; do
        if [ -e "$kept/$source" ]; then place "$kept/$source" "$target"; else rm -f "$target"; fi
    done <"$kept/files"
    restart_containerd && rm -r "$kept" && flush "$staged"
}
