# Functions that mount.sh and unmount.sh share.
mounted_on() { findmnt -ln -o TARGET | grep -cxF -e "$1" || :; }
is_within() { case $1/ in "${2%/}"/*) ;; *) return 1 ;; esac; }
is_disk() { [ -b "$1" ] && [ "$(lsblk -dnro TYPE "$1")" != part ]; }
reload() { [ ! -d /run/systemd/system ] || systemctl daemon-reload; }
swap_is_on() { swapon --noheadings --show=NAME | grep -qxF -e "$(readlink -f "$(findfs "$1" 2>/dev/null || say "$1")")"; }

# A whole disk stands for its first partition, if it has one. The kernel's name for that can change at the next boot, so
# /etc/fstab gets a name of the kind that the data gave.
use_first_partition() {
  is_disk "$source" || return 0
  first=$(lsblk -nrpo NAME,TYPE "$source" | awk '$2 == "part" { print $1 }' | sort -V | head -n 1)
  [ -n "$first" ] || return 0
  number=${first##*[!0-9]}
  for suffix in "$number" "p$number" "-part$number"; do
    # Such a name can be another disk's: nvme0n1 and nvme0n11.
    if [ "$(readlink -f "$source$suffix")" = "$(readlink -f "$first")" ]; then
      source=$source$suffix spec=$spec$suffix
      return
    fi
  done
  id=$(blkid -p -s PART_ENTRY_UUID -o value "$first") || id=
  [ -n "$id" ] || fail "$first, the first partition of $source, has no lasting name. Mount it by its label."
  source=$first spec=PARTUUID=$id
}

# On a first boot, volumes are mounted before a runtime starts. Here it runs already, with its files open.
stop_runtimes() {
  for runtime in docker:docker containerd:containerd crio:containers; do
    if is_within "/var/lib/${runtime#*:}" "$1" && systemctl is-active --quiet "${runtime%:*}" 2>/dev/null; then
      also_note stopped "${runtime%:*}"
      systemctl stop "${runtime%:*}"
    fi
  done
}
start_runtimes() {
  ! noted stopped || systemctl start $(recall stopped)
  rm -f "$notes/stopped"
}
trap start_runtimes EXIT
