#!/bin/sh
# Runs once, in a chroot, and turns a fresh Debian tree into the image that all virtual machines start from.
set -eu
export PATH=/usr/sbin:/usr/bin LC_ALL=C

# Take out what must differ from host to host, and what was copied from the machine that builds the image.
rm -f /etc/ssh/ssh_host_* /var/lib/dbus/machine-id /etc/machine-id /etc/hostname /etc/resolv.conf
touch /etc/machine-id /etc/hostname /etc/resolv.conf /etc/hosts

systemctl enable lab-first-boot.service lab-exec.service systemd-networkd.service
# With this socket the journal gets every SELinux denial. The kernel's own log drops most of a burst.
systemctl enable systemd-journald-audit.socket
# Both firewalls start off. The unit of ufw stays enabled, as Debian ships it, and does nothing until `ufw enable`.
systemctl disable firewalld.service
# These have nothing to do, and an emulated processor is slow.
systemctl mask getty.target serial-getty@.service apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
    e2scrub_all.timer e2scrub_reap.service fstrim.timer systemd-network-generator.service
# Without these marks, the first boot of each virtual machine would rebuild caches that are up to date.
/usr/lib/systemd/systemd-update-done

# Labels are ignored unless the kernel's command line turns SELinux on.
semodule --noreload --store default --install /usr/lib/lab/lab.cil
rm -f /.autorelabel
setfiles -F -e /proc /etc/selinux/default/contexts/files/file_contexts /
