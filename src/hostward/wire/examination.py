"""Defines what counts as a node or as volume data on a host. The agent and the clean-up's scripts both use these lists.

The patterns mean the same to Python's `glob` and `fnmatch` as to the shell, and a test compares the two.
"""

from fnmatch import fnmatchcase

NODE_KEYS = (
    *(f"/etc/kubernetes/{name}.conf" for name in ("kubelet", "bootstrap-kubelet", "admin", "super-admin")),
    "/etc/kubernetes/pki/ca.key",
    "/var/lib/kubelet/kubeconfig",
    "/var/lib/kubelet/pki/kubelet-client-*",
    "/var/lib/rancher/*/agent/kubelet.kubeconfig",
    "/var/lib/rancher/*/agent/client-kubelet.key",
    "/var/lib/rancher/*/server/token",
)
"""Files that let their reader act as a node, or as a cluster's administrator."""
KUBELET_PROGRAMS = ("kubelet", "kubelite", "k3s", "k3s-server", "k3s-agent", "rke2")
KUBELET_PORT = 10250
"""A kubelet counts only while this port is open too. One that a package has left unconfigured restarts for ever."""

VOLUME_NOTES = "/var/lib/hostward-volumes"
"""Holds a file for each host path that a pod could write to. It is outside the agent's folder, to outlive that.

A note's first line is the mount point of the disk that the path was on, or empty. The rest is the path, with no link
in it. The file's time is from just before the first such pod started. The hub's scripts keep these files there too:

- `claim` names the latest claim that installed the host, or whose clean-up found data.
- `start` has the time of the current install, and `NOTE.start` that of the install under which the note was made.
- `team` names the team of the latest install, and has the time of its first install in a row.
- `ahead` lists the files that were dated in the future at an install, by inode and time of birth.
- `owners-etcd` says whether etcd's data is the owner's: it was there before the latest install, or that runs no etcd.
- `images` lists the images that containerd had before the install, and `images.answered` says that it was running.
  With no such list, `images.since` may have the time of the install.
- `images.left` has the socket of each runtime from which the latest clean-up could not remove a team's images.
- `runtime` has the node's distribution and the socket of its container runtime, and `runtime.used` says that the node
  has started. `runtime.claim` names the claim that these notes and those of images are about.
- `KEY.disk` says which file system was on a mount point when the clean-up began.
"""
VOLUME_NOTES_FORMAT = 1
PROVISIONER_FOLDERS = (
    *("/opt/local-path-provisioner", "/var/local-path-provisioner", "/var/openebs/local", "/var/lib/longhorn"),
    *("/var/lib/rook", "/var/lib/rancher/k3s/storage", "/var/lib/kept-volumes", "/var/lib/rancher/kept-volumes"),
)
"""Where well-known provisioners keep volumes. They are examined even if no pod was seen to use them."""
ETCD_MEMBER = "/var/lib/etcd/member"
ETCD_SNAPSHOTS = "/var/lib/hostward-upgrade"
"""Like the member's folder, it holds all of a cluster's Secrets. A clean-up examines both."""

_OF_THE_SYSTEM = "bin boot dev etc lib lib32 lib64 nix proc run sbin snap sys usr"
_IN_VAR = "cache crash lock log mail run spool usrlocal"
_IN_VAR_LIB = (
    "apt calico cilium cni containerd containers crio dbus dnf docker dpkg etcd* hostward* iscsi kube-router kubelet "
    "nfs rancher rpm selinux sss sudo systemd weave"
)
_IN_OPT = "bin cni containerd hostward libexec rke2"
SYSTEM_TREES = (
    *(f"/{name}" for name in _OF_THE_SYSTEM.split()),
    *(f"/var/{name}" for name in _IN_VAR.split()),
    *(f"/var/lib/{name}" for name in _IN_VAR_LIB.split()),
    *(f"{opt}/{name}" for opt in ("/opt", "/var/opt") for name in _IN_OPT.split()),
    "*/.ssh",
)
SYSTEM_PATHS = ("/", "/var", "/var/lib", *SYSTEM_TREES, *(f"{tree}/*" for tree in SYSTEM_TREES))
"""What pods mount in order to manage the host. It is no team's data, and is never wiped."""
SHARED_FOLDERS = (
    *(f"{top}/{name}" for top in ("", "/var") for name in ("home", "media", "mnt", "opt", "srv", "tmp")),
    "/var/local",
)
"""Folders that hold the host's own files too. Only newer files count as data there, and none is ever wiped."""
NETWORK_FILE_SYSTEMS = ("nfs", "nfs4", "cifs", "smb3", "ceph", "lustre", "gpfs", "9p", "virtiofs", "fuse.*")
"""What is on these is not on the host, and serves other hosts too."""
LOCAL_FILE_SYSTEMS = (
    *("ext2", "ext3", "ext4", "xfs", "btrfs", "zfs", "f2fs", "bcachefs", "jfs", "reiserfs", "nilfs2"),
    *("vfat", "exfat", "ntfs3", "tmpfs", "overlay"),
)
"""Only these are wiped. Data on a file system that is in neither list is reported."""


def is_system_path(path: str) -> bool:
    """Return whether a path belongs to the operating system or to the node, and so holds no team's data."""
    if any(f"{path}/".startswith(f"{folder}/") for folder in PROVISIONER_FOLDERS):
        return False
    return any(fnmatchcase(path, pattern) for pattern in SYSTEM_PATHS)


def is_network_file_system(name: str) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in NETWORK_FILE_SYSTEMS)
