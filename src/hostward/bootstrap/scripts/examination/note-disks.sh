# Notes the disks that volumes are on, before the clean-up unmounts any. Follows volumes.sh, in the same shell.
# note_disk KIND: adds a note of $path on $disk, and says which file system that is. The kind limits a wipe: of `inner`, a
# disk below a volume, only the team's files go, and of `shared` none.
note_disk() {
    add_note "$notes/$1-$(key_of "$disk $path").note" "$disk" "$path" || return
    file=$notes/$(key_of "$disk").disk
    [ -e "$file" ] || { describe_disk >"$file.new" && flush "$file.new" && mv "$file.new" "$file"; } || rm -f "$file.new"
}
note_disks() (
    [ -n "$path" ] && ! is_system_path "$path" && ! matches "${note##*/}" 'disk-* inner-* shared-*' || exit 0
    own=disk below=inner
    ! is_shared || below=shared
    if [ -z "$note" ] && [ -L "$path" ]; then path=$(readlink -m "$path") own=shared below=shared; fi
    disk=$(disk_of_path)
    [ -z "$disk" ] || note_disk $own || exit
    disks_below | while IFS= read -r disk; do
        path=$disk
        is_system_path "$path" || note_disk $below || exit
    done
)
each_path note_disks
