# One function for each kind of step. Given: `before_write KIND`, and `execute FILE`, which runs a script.

# write PATH MODE OWNER
write() {
    resolve_target "$1"
    before_write file
    place "$scratch/data" "$2" "$3"
}

# append PATH MODE OWNER. The last two are for a file that is not there yet.
append() {
    resolve_target "$1"
    before_write appended
    if [ -e "$path" ]; then
        cat "$path" "$scratch/data" >"$scratch/whole" || fail "cannot read $path."
        rewrite "$scratch/whole"
    else
        place "$scratch/data" "$2" "$3"
    fi
}

unless_passes() { execute "$scratch/data"; }
run() { execute "$scratch/data" || fail "exit code $?."; }
