# Functions that create files and folders. Each path is listed for the clean-up first, and no existing file is
# overwritten.
set -e
mkdir -p $home
note() { echo "$1" >>$home/brought && flush $home/brought; }
taken() { [ -e "$1" ] || [ -L "$1" ]; }
make_folder() {
    [ ! -d "$1" ] || return 0
    ! taken "$1" || { echo "$1 is in the way: it must be a folder."; exit 1; }
    make_folder "$(dirname "$1")"
    note "$1"
    mkdir -m 755 "$1"
    relabel "$1"
}
# put PATH MODE: writes standard input to the file.
put() {
    ! taken "$1" || { cat >/dev/null; return; }
    make_folder "${1%/*}"
    note "$1"
    (umask 077 && cat >"$1.hostward-new") && chmod "$2" "$1.hostward-new" && flush "$1.hostward-new" &&
        mv "$1.hostward-new" "$1" && relabel "$1"
}
