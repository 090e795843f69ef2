# Functions that write the undo record which undo.sh describes. Given: $uninstaller, the text of the uninstall script.
entries=0

# start SECRETS TASK [retry]. A retry is asked for because the task before it did not make a node, whatever it said.
start() {
    begin
    task=$2
    if is_ours && [ -e "$record/done" ] && { [ $# = 2 ] || [ "$(cat "$record/done")" = "$task" ]; }; then
        echo 'hostward: this is installed already.' >&2
        exit 0
    fi
    printf %s "$1" >"$scratch/secrets" || fail "cannot write in $home."
    if is_ours; then
        doing='undoing the last attempt'
        # Only a person's retry may take a node away, and only one that an earlier task made.
        if [ $# = 2 ] || [ "$(cat "$record/task" 2>/dev/null)" = "$task" ]; then refuse_if_node; fi
        printf 'hostward: %s\n' "$doing" >&2
        revert
    fi
}

refuse_if_node() {
    advice='To undo that and start again, run: hostward machine retry'
    ! port_in_use 10250 || fail "it left a running kubelet. $advice"
    for member in /var/lib/etcd/member /var/lib/rancher/*/server/db/etcd/member; do
        [ ! -d "$member" ] || fail "it left an etcd member. $advice"
    done
}

# Starts the record. A record of another name is discarded, and its changes stay on the host for good.
open_record() {
    ! is_ours || return 0
    [ ! -d "$record" ] || forget
    new=$scratch/record
    mkdir "$new" && echo 1 >"$new/format" && printf %s "$claim" >"$new/name" && printf %s "$task" >"$new/task" &&
        printf '%s\nuninstall\n' "$uninstaller" >"$home/uninstall.sh" && flush "$new"/* "$new" "$home/uninstall.sh" &&
        mv "$new" "$record" && flush "$home" "$home/.." || fail "cannot write in $home."
}

# entry KIND SUBJECT, then add files to $entry, then `commit`.
entry() {
    [ $entries != 0 ] || open_record
    entry=$scratch/entry
    mkdir "$entry" && echo "$1" >"$entry/kind" && printf %s "$2" >"$entry/subject" || fail "cannot write in $home."
}

commit() {
    entries=$((entries + 1))
    [ "$1" = 0 ] && flush "$entry"/* "$entry" && mv "$entry" "$record/$entries" && flush "$record" ||
        fail "cannot write in $home."
}

# Fails unless the node's service has started. Commands continue after a failure, so the last one may succeed
# regardless, and this host has no Hostward agent that would tell the hub.
require_kubelet() {
    doing='the install' tries=$((seconds < 15 ? seconds : 15))
    until port_in_use 10250; do
        [ $tries -gt 0 ] || fail "no kubelet runs. $stumbled"
        tries=$((tries - 1))
        sleep 1
    done
}

finish() {
    [ -z "$stumbled" ] || require_kubelet
    open_record
    # Or a power cut could leave a record that says done, and files that are empty.
    sync -f /etc /var/lib "$home" 2>/dev/null || sync
    printf %s "$task" >"$scratch/done" && flush "$scratch/done" && mv "$scratch/done" "$record" && flush "$record" ||
        fail "cannot write in $home."
    echo 'hostward: installed.' >&2
}

# on_undo NAME RUN CHECK
on_undo() {
    entry script "$1"
    printf %s "$2" >"$entry/run" && printf %s "$3" >"$entry/check"
    commit $?
}

mirror() {
    if may_descend "$1"; then
        mkdir -p "$entry/kept$1" || return
        for each in "$1"/* "$1"/.[!.]* "$1"/..?*; do
            if [ -e "$each" ] || [ -L "$each" ]; then mirror "$each" || return; fi
        done
    else
        [ -e "$entry/kept$1" ] || true >"$entry/kept$1"
    fi
}

# watch FOLDER [if-empty]: the uninstall removes whatever appears in the folder from now on.
watch() {
    root=$(readlink -f "$1") || root=$1
    [ $# = 1 ] || [ -z "$(ls -A "$root" 2>/dev/null | grep -vx lost+found)" ] || return 0
    entry folder "$root"
    [ -e "$root" ] || { commit 0 && return; }
    mounted=$(printf %b "$(mounts)")
    mounts | while read -r point; do mkdir -p "$entry/kept$(printf %b "$point")" || exit; done &&
        { ! is_volume || true >"$entry/volume"; } && mirror "$root" && { sync -f "$entry" 2>/dev/null || sync; }
    commit $?
}

note_parents() {
    [ -n "$1" ] && [ ! -e "$1" ] || return 0
    note_parents "${1%/*}"
    entry parent "$1"
    commit 0
}

before_write() {
    note_parents "$parent"
    make_parent
    entry "$1" "$path"
    if [ "$1" = appended ]; then
        cat "$scratch/data" >"$entry/added" &&
            if [ -e "$path" ]; then cat "$path"; else true >"$entry/new"; fi >"$entry/before"
    elif [ -e "$path" ]; then
        cat "$path" >"$entry/original" && stat -c '%a %u:%g' "$path" >"$entry/mode"
    fi
    commit $?
}

has_checksum() { [ "$(sha256sum <"$1")" = "$2  -" ]; }

# download PATH MODE URL SHA256. The address may hold a secret, so it too goes by a file.
# Silence (curl's 28), and any break once bytes have come, are waited out for five minutes. 33: the server cannot resume.
download() {
    resolve_target "$1"
    if [ -f "$path" ] && [ "$(stat -c %a "$path")" = "$2" ] && has_checksum "$path" "$4"; then return; fi
    before_write file
    rm -f "$draft"
    printf '%s\n' "$3" >"$scratch/url" && (set -C && true >"$draft") || fail "cannot write $path."
    text 'if command -v curl >/dev/null; then
        since=$(date +%s) furthest=0
        until sed "s/^/url = /" "$hostward_url" |
            curl -q -gfsSL --proto =http,https --retry 3 --connect-timeout 30 -y 30 -C - -o "$hostward_draft" -K -; do
            code=$? size=$(stat -c %s "$hostward_draft")
            [ "$size" -le $furthest ] || furthest=$size since=$(date +%s)
            case $code in
            28) ;;
            33) true >"$hostward_draft" ;;
            6 | 7 | 18 | 35 | 52 | 55 | 56 | 92) [ $furthest != 0 ] || exit $code ;;
            *) exit $code ;;
            esac
            [ $(($(date +%s) - since)) -lt 300 ] || exit $code
            sleep 1
        done
    elif command -v wget >/dev/null; then
        wget -q -T 30 -t 10 -O "$hostward_draft" -i "$hostward_url"
    else
        echo "This host has neither curl nor wget." && false
    fi'
    export hostward_url="$scratch/url" hostward_draft="$draft"
    execute "$scratch/data" || fail "could not download ${3%%[?#]*}: exit code $?."
    unset hostward_url hostward_draft
    has_checksum "$draft" "$4" || { rm -f "$draft"; fail "${3%%[?#]*} does not have the sha256 $4."; }
    chmod "$2" "$draft" && flush "$draft" && mv -f "$draft" "$path" && flush "$parent" || fail "cannot write $path."
}
