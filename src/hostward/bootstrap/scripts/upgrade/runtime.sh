# Tells which parts of the container runtime Hostward installed. An upgrade replaces only those.
runtime_home=/var/lib/hostward-runtime
staged=$stage/runtime
runc=/usr/local/sbin/runc
runtime_config=/etc/containerd/config.toml
was_brought() { grep -qsxF "$1" $runtime_home/brought; }
owns_containerd() {
    [ -e $runtime_home/own-runtime ] && was_brought /usr/local/bin/containerd &&
        systemctl show --value -p ExecStart containerd.service | grep -q '^{ path=/usr/local/bin/containerd '
}
# runc is downloaded straight to its place, so it is on the agent's own record of the files that it created.
owns_runc() {
    [ -f $runc ] && [ ! -L $runc ] &&
        grep -qsF "{\"type\":\"Created\",\"path\":\"$(readlink -f $runc)\"}" /var/lib/hostward/record/entries.jsonl
}
plugin_paths() { grep -sE '/(bridge|host-local|loopback|portmap)$' $runtime_home/brought; }
owns_plugins() { [ -n "$(plugin_paths)" ]; }
# The release may be registered again, with another runtime, between two tries. Given: $runtime_id.
is_staged() { [ -d "$staged/old" ] || [ "$(cat "$staged/id" 2>/dev/null)" = "$runtime_id" ]; }
version_of() { "$1" --version </dev/null 2>&1 | grep -oE '[0-9]+\.[0-9]+\.[0-9]+' | head -n 1; }
