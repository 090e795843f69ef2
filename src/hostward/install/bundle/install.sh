#!/bin/sh
# Installs the Hostward agent. The line from `hostward token create` runs this as
#     sh install.sh https://HUB:PORT
# in a private folder that holds `token` and `ca.pem`, and deletes that folder afterwards.
# It needs only systemd, curl, tar, gzip and coreutils.
set -eu

base=/opt/hostward
# sudo drops these, and a proxy's password must stay off the command line, so they cross over in files.
carried='HOSTWARD_NAME https_proxy HTTPS_PROXY http_proxy HTTP_PROXY all_proxy ALL_PROXY no_proxy NO_PROXY'

fail() {
    printf 'hostward: %s\n' "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

check_host() {
    [ -d /run/systemd/system ] || fail "This host does not run systemd, which the agent needs."
    case $(uname -m) in
    x86_64) architecture=amd64 loader=/lib64/ld-linux-x86-64.so.2 ;;
    aarch64 | arm64) architecture=arm64 loader=/lib/ld-linux-aarch64.so.1 ;;
    *) fail "The agent runs on x86_64 and aarch64, and this host is $(uname -m)." ;;
    esac
    [ -e "$loader" ] || fail "The agent needs a 64-bit glibc, and this host has no $loader."
    glibc=$(getconf GNU_LIBC_VERSION 2>/dev/null) || glibc=
    case $glibc in
    'glibc 2.'[0-9] | 'glibc 2.1'[0-9] | 'glibc 2.2'[0-7])
        fail "The agent needs glibc 2.28 or newer, and this host has $glibc. Upgrade its operating system."
        ;;
    esac
    for program in tar gzip sha256sum; do
        have $program || fail "This host has no $program. Install it, then paste the line again."
    done
}

become_root() {
    if [ "$(id -u)" != 0 ]; then
        have sudo || fail "Installing the agent needs root, and this host has no sudo. Paste the line as root."
        for name in $carried; do
            printenv "$name" >"carried.$name" || rm "carried.$name"
        done
        exec sudo sh "$PWD/install.sh" "$hub"
    fi
    for name in $carried; do
        if [ -f "carried.$name" ]; then
            export "$name=$(cat "carried.$name")"
        fi
    done
}

# The agent needs nothing in /usr, which some distributions keep read-only.
check_folders() {
    read_only=
    for folder in "$base" /var/lib/hostward /etc /etc/systemd/system; do
        while [ ! -d "$folder" ]; do folder=$(dirname "$folder"); done
        [ -w "$folder" ] || read_only="${read_only:+$read_only, }$folder"
    done
    [ -z "$read_only" ] || fail "The agent must write in folders that are read-only on this host: $read_only." \
        "Nothing was installed. Remount them read-write, or mount a writable disk there, then paste the line again."
}

# Without --capath, curl would trust the system's authorities as well as the hub's. The hub may be busy or still
# building the bundle, hence the patience.
download() {
    curl -q -fsSg --cacert ca.pem --capath . --connect-timeout 15 --speed-limit 1 --speed-time 600 \
        --retry 100 --retry-max-time 1800 -o "$2" "$hub/agent/$1" ||
        fail "Cannot download $hub/agent/$1, so nothing was installed. See the hub's log, then paste the line again."
}

unpack() {
    echo "Downloading the agent from $hub"
    mkdir "$base/.new" "$base/.new/files"
    download "$architecture.tar.gz" "$base/.new/agent.tar.gz"
    [ "$(sha256sum <"$base/.new/agent.tar.gz")" = "$sha256  -" ] ||
        fail "The agent's download does not match its sha256 checksum, so nothing was installed. Paste the line again."
    tar -xzmf "$base/.new/agent.tar.gz" -C "$base/.new/files" --no-same-owner ||
        fail "Cannot unpack the agent. It needs 250 MB free in $base."
    "$base/.new/files/bin/hostward" --help >/dev/null ||
        fail "The agent does not run on this host, so nothing was installed. Check that $base is not mounted noexec."
    sync -f "$base" 2>/dev/null || sync
    mv -T "$base/.new/files" "$base/$version"
}

# Unpacked files take the SELinux label of /opt, and systemd may start only what is labelled as a program.
relabel() {
    if [ -e /sys/fs/selinux/enforce ] && have restorecon; then
        restorecon -R "$base" || fail "Cannot give $base its SELinux labels. Run: restorecon -R $base"
    fi
}

# Flatcar's /usr is read-only, and it has /opt/bin on the path in place of /usr/local/bin.
link_command() {
    program=$base/current/bin/hostward
    for link in /usr/local/bin/hostward /opt/bin/hostward; do
        if [ -e "$link" ] || [ -L "$link" ]; then return; fi
        if { mkdir -p "${link%/*}" && ln -s "$program" "$link"; } 2>/dev/null; then
            [ "$link" = /usr/local/bin/hostward ] || echo "/usr/local/bin is read-only, so the command is $link."
            return
        fi
    done
    echo "hostward: Cannot write in /usr/local/bin or /opt/bin. The command is $program." >&2
}

make_current() {
    ln -sfn "$1" "$base/.current"
    mv -fT "$base/.current" "$base/current"
}

tidy() {
    rm -rf "$base/.new"
    rmdir "$base" 2>/dev/null || true
}

main() {
    if [ $# != 1 ] || [ ! -f token ] || [ ! -f ca.pem ]; then
        fail "Do not run this by itself. Paste the line that this prints: hostward token create"
    fi
    hub=$1
    check_host
    become_root
    check_folders
    umask 022

    download "$architecture.tar.gz.sha256" sha256
    sha256=$(tr -d ' \r\n' <sha256)
    if [ ${#sha256} != 64 ] || [ -n "$(printf %s "$sha256" | tr -d 0-9a-f)" ]; then
        fail "The hub sent no valid checksum for the agent, so nothing was installed."
    fi
    version=$(printf %.16s "$sha256")

    mkdir -p "$base" || fail "Cannot make $base. Check that its file system can be written to."
    exec 9<"$base"
    if have flock; then
        flock -n 9 || fail "The agent is being installed by another run of this line, or by the hub. Wait for that."
    fi
    trap tidy EXIT
    trap 'exit 1' HUP INT TERM
    rm -rf "$base/.new"
    [ -d "$base/$version" ] || unpack
    relabel

    previous=$(readlink "$base/current") || previous=
    make_current "$version"
    outcome=0
    "$base/current/bin/hostward" agent install --token-file "$PWD/token" 9<&- || outcome=$?

    if [ $outcome = 2 ]; then
        # The token or the name was turned down before anything changed, so the host keeps the agent that it had.
        if [ -n "$previous" ]; then make_current "$previous"; else rm "$base/current"; fi
        [ "$previous" = "$version" ] || rm -rf "${base:?}/$version"
        exit 2
    fi
    link_command
    for old in "$base"/????????????????; do
        case ${old##*/} in
        "$version" | "$previous" | *[!0-9a-f]*) ;;
        *) rm -rf "$old" ;;
        esac
    done
    exit $outcome
}

main "$@"
