# Switches to the new agent, and back to the old one unless the new agent keeps the trial in time. It is a service that
# needs neither an agent nor the hub, starts again at boot, and may be cut off at any line.
old=$(readlink "$trial/old")
new=$(readlink "$trial/new")
saved=$state/.before-upgrade
since=--boot

is_switched() {
    [ "$(readlink "$base/current")" = "$new" ]
}

stop_agent() {
    timeout "$1" systemctl stop "$agent" && return
    pid=$(property MainPID)
    [ "$pid" = 0 ] || kill -KILL "$pid" || true
    systemctl stop "$agent"
}

# Hard links cost no space, and keep the old content because the agent replaces files and never edits them.
link_entries() {
    for how in -al -a; do
        find "$1/" -mindepth 1 -maxdepth 1 ! -name .before-upgrade ! -name format -exec cp $how -f -t "$2" {} + && return
    done
    return 1
}

# Each link waits in a folder of its own under its final name, and is moved into $base. The mv of uutils refuses, with
# -T, to put a link that leads nowhere yet in the place of a link to a folder.
prepare_link() {
    mkdir -p "$trial/$1" && ln -sfn "$2" "$trial/$1/current"
}

# The way back is made first, so that taking it needs no free space.
switch() {
    rm -rf "$saved" "$state/status.json" "$base/started" && mkdir "$saved" && link_entries "$state" "$saved" &&
        cp "$state/format" "$saved/format" && prepare_link back "$old" && prepare_link forth "$new" &&
        flush "$state" "$base" && mv -f "$trial/forth/current" "$base/" && flush "$base"
}

# Only if the old agent could not read the folder: otherwise what the hub has said meanwhile must stand.
restore_folder() {
    if [ -e "$saved/format" ] && [ "$(cat "$saved/format")" != "$(cat "$state/format")" ]; then
        find "$state/" -mindepth 1 -maxdepth 1 ! -name .before-upgrade ! -name format -exec rm -rf {} +
        link_entries "$saved" "$state"
        flush "$state"
        mv -f "$saved/format" "$state/format"
        flush "$state"
    fi
}

fall_back() {
    said=$(timeout 10 journalctl --quiet --output=cat --lines=2 "$since" "_SYSTEMD_UNIT=$agent" 2>/dev/null) || said=
    give_up "$1, so the host went back to the old one.${said:+ It last said:}" ${said:+"$said"}
}

watch() {
    waited=0
    while [ -e "$trial/open" ]; do
        restarts=$(property NRestarts)
        if [ "${restarts:-0}" -ge 3 ]; then
            fall_back "The new agent kept ending"
        elif [ $((waited += 1)) -gt "$connect_seconds" ]; then
            ! is_connected || fall_back "The new agent connected, but did not get on with its task in $connect_time"
            fall_back "The new agent did not connect within $connect_time"
        else
            sleep 1
        fi
    done
}

exec 9<"$base"
flock 9

# One restart may be chance. More may be the new agent's doing, and each would give it the whole time again.
echo >>"$trial/starts" && flush "$base" || true
[ "$(wc -l <"$trial/starts")" -le 2 ] || fall_back "The host restarted twice while it tried the new agent"

if [ -e "$trial/open" ] && ! is_switched; then
    stop_agent 20
    cursor=$(timeout 10 journalctl --quiet --lines=1 --show-cursor 2>/dev/null | sed -n 's/^-- cursor: //p')
    [ -z "$cursor" ] || since=--after-cursor=$cursor
    switch || give_up "Cannot write to $base or $state, so the old agent stays. Is the disk full?"
fi
if [ -e "$trial/open" ]; then
    systemctl reset-failed "$agent" || true
    systemctl start --no-block "$agent" || true
    watch
fi

if [ -e "$trial/failed" ]; then
    if is_switched; then
        stop_agent 3
        restore_folder
        [ -L "$trial/back/current" ] || prepare_link back "$old"
        mv -f "$trial/back/current" "$base/"
        flush "$base"
    fi
    rm -rf "${base:?}/$new"
    systemctl start --no-block "$agent"
fi
rm -rf "$saved"
systemctl --quiet disable --no-reload "$guard" || true
rm -f "$guard_file"
systemctl daemon-reload
