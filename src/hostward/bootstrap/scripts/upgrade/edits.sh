# Follows config.sh. `kubeadm upgrade` writes the static pods anew. This shows what it will change, and fails if that would
# undo an edit. A line counts as an edit if neither the installed kubeadm nor the new one would write it. Given: $discards.
[ -f $manifests/kube-apiserver.yaml ] || exit 0
[ -n "$config_api" ] || { echo "NotChecked: the hub cannot read the ConfigMap kubeadm-config. Edits to the static pods will be lost."; exit 0; }
export LC_ALL=C

# Has the kubeadm in $2 write its static pods into a folder, and prints their settings to the file $work/$1.
render() {
    out=$work/$1 program=$2
    shift 2
    mkdir "$out.d" && kubeadm_config "$@" >"$out.yaml" || return
    for phase in 'control-plane all' 'etcd local'; do
        [ "$phase" != 'etcd local' ] || [ -f $manifests/etcd.yaml ] || continue
        KUBEADM_INIT_DRYRUN_DIR=$out.d "$program" init phase $phase --config "$out.yaml" --dry-run >/dev/null 2>"$work/error" || return
    done
    [ -f "$out.d/kube-apiserver.yaml" ] && settings "$out.d" >"$out"
}
# Prints each value of the static pods in a folder on a line of its own, after its pod and its path. It leaves out what
# differs with no edit: tags, the members that etcd began with, a limit that follows kubeadm's time-outs, and proxies.
settings() {
    for pod in etcd kube-apiserver kube-controller-manager kube-scheduler; do
        [ ! -f "$1/$pod.yaml" ] || awk -v pod=$pod '
            { sub(/[ \t\r]+(#.*)?$/, "") }
            /^ *(#|---|$)/ { next }
            {
                match($0, /^ *(- +)*/)
                indent = RLENGTH; text = substr($0, indent + 1)
                while (depth && indents[depth] >= indent) depth--
                path = depth ? paths[depth] : ""
                if (match(text, /^[A-Za-z][-.\/_A-Za-z0-9]*:( +|$)/)) {
                    path = (path ? path "." : "") substr(text, 1, index(text, ":") - 1)
                    text = substr(text, RLENGTH + 1)
                    if (text == "") { indents[++depth] = indent; paths[depth] = path; next }
                }
                gsub(/^["\047]|["\047]$/, "", text)
                sub(/^spec\.(containers\.)?/, "", path)
                if (path == "env.name") variable = text
                if (path ~ /^env\./ && tolower(variable) ~ /_proxy$/) next
                if (path == "image") sub(/:[^:\/]*$/, "", text)
                if (path ~ /^(status|metadata.creationTimestamp|startupProbe.failureThreshold)$/ || text ~ /^--initial-cluster(-state)?=/) next
                print pod " " path ": " text
            }' "$1/$pod.yaml"
    done | sort
}
without_secrets() { sed -e 's/ env\.value: .*/ env.value: (hidden)/' -e 's,://[^/]*@,://(hidden)@,g' | cut -c1-200; }

settings $manifests >"$work/now"
render new "$stage/kubeadm" "$version" || { tail -n 5 "$work/error"; echo "The new kubeadm cannot write this node's static pods."; exit 1; }
comm -23 "$work/now" "$work/new" >"$work/removed"
comm -13 "$work/now" "$work/new" >"$work/added"
echo "Besides the images' tags and any proxy variables, kubeadm will make these changes to the static pods:"
{ sed 's/^/- /' "$work/removed"; sed 's/^/+ /' "$work/added"; } | without_secrets | sort -s -k2,2

installed=$("$bin/kubeadm" version -o short 2>/dev/null)
if render old "$bin/kubeadm" "$installed" && render plain "$bin/kubeadm" "$installed" ''; then
    comm -23 "$work/now" "$work/old" | comm -12 - "$work/removed" >"$work/edits"
    # What kubeadm writes with no settings at all was once there. Only the volumes depend on the host's folders.
    comm -13 "$work/now" "$work/plain" | comm -12 - "$work/added" | grep -v '^[^ ]* volume' | sed 's/^/the removal of /' >"$work/removals"
else
    echo "The installed kubeadm cannot write them for comparison, so only flags, variables and mounts are judged."
    grep -E '^[^ ]* (command|args|env\.name|volumeMounts\.mountPath):' "$work/removed" | grep -v -e ' --experimental-' >"$work/edits"
    : >"$work/removals"
fi
# kubeadm gives etcd 3.5 two flags under their older names. They are still there when a pin on 3.5 has just been removed.
for names in initial-corrupt-check=true:feature-gates=InitialCorruptCheck=true \
    watch-progress-notify-interval=5s:watch-progress-notify-interval=5s; do
    older="etcd command: --experimental-${names%:*}" newer="etcd command: --${names#*:}"
    ! grep -qxF "$older" "$work/now" || sed -i -e "/^$older\$/d" -e "/^the removal of $newer\$/d" "$work/edits" "$work/removals"
done
[ -s "$work/edits" ] || [ -s "$work/removals" ] || exit 0
echo "These edits are in neither the ConfigMap kubeadm-config nor a patch, and would be lost:" \
    "$(cat "$work/edits" "$work/removals" | without_secrets | head -n 8 | paste -sd';' | sed 's/;/; /g')."
[ -z "$discards" ] || exit 0
echo "To keep them, add them to that ConfigMap, or give --patches. To lose them, repeat \`upgrade start\` with --discard-edits."
exit 1
