#!/bin/sh
# Runs early in the first boot, after the virtual machine's own files have been unpacked.
set -eu

cat /etc/hostname >/proc/sys/kernel/hostname
[ -e /etc/ssh/ssh_host_ed25519_key ] || ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key

if selinuxenabled; then
    restorecon -RF /etc /usr/lib/lab /usr/local
fi

# Either way systemd reloads its units, and so reads the files that were just unpacked.
if [ -e /usr/lib/lab/wants-firewalld ]; then
    systemctl enable firewalld.service
    systemctl start --no-block firewalld.service
else
    systemctl daemon-reload
fi

# The mark is written only when all the rest would survive a power cut.
sync
touch /usr/lib/lab/first-boot-done
sync
