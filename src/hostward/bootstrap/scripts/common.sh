# Functions that are put at the start of every script.
port_in_use() { grep -qsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6; }
has_version() { "$@" 2>/dev/null | tr ' ' '\n' | grep -qxF "v${version#v}"; }
# kubeadm copies each variable named *_proxy into the static pods and kube-proxy, with any password in it.
forget_proxy() { unset _ $(env | sed -n 's/^\([A-Za-z0-9_]*_[Pp][Rr][Oo][Xx][Yy]\)=.*/\1/p'); }
without_proxy() (forget_proxy && "$@")
# Gives files the SELinux labels that the policy has for their paths. A link or a rename keeps the old label.
relabel() { [ ! -e /sys/fs/selinux/enforce ] || restorecon -RiF "$@" </dev/null; }
# Writes the named files and folders to disk. Without -d, the sync of uutils would write every file system.
flush() { case $(sync --version 2>&1) in *uutils*) sync -d "$@" ;; *) sync "$@" ;; esac; }
# Prints the prefix that runs a command in the caller's SELinux domain. In mount's own domain, SELinux does not let it
# mount over a node's folders.
in_own_domain() { [ ! -e /sys/fs/selinux/enforce ] || echo "runcon $(id -Z)"; }
