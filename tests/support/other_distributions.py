"""Giving a lab host the programs or the layout of another distribution."""

import asyncio
import subprocess

from hostward.hub import debian_packages
from tests.support.store import CACHE

_RUST_PACKAGES = ("sudo-rs", "rust-coreutils")
_THEIR_LIBRARIES = ("libc6", "libgcc-s1", "libselinux1", "libpcre2-8-0", "libsystemd0", "libonig5")

# As SUSE's packages lay them out: no sshd_config and no sudoers in /etc, and vendor files that include both folders.
# SUSE patches sshd to fall back to /usr/etc. Debian's is led there by a path of the same length in its program.
_AS_SUSE = """
mkdir -p /usr/etc/ssh/sshd_config.d /usr/etc/sudoers.d
sed '/^Include/a Include /usr/etc/ssh/sshd_config.d/*.conf' /etc/ssh/sshd_config >/usr/etc/ssh/sshd_config
sed '/^@includedir/i @includedir /usr/etc/sudoers.d' /etc/sudoers >/usr/etc/sudoers
chmod 440 /usr/etc/sudoers
rm -r /etc/ssh/sshd_config /etc/sudoers /etc/sudoers.d
ln -s /usr/etc/ssh/sshd_config /usr/etc/sshd_confi
sed -i 's|/etc/ssh/sshd_config\\x00|/usr/etc/sshd_confi\\x00\\x00|' /usr/sbin/sshd
echo 'Plugin sudoers_policy sudoers.so sudoers_file=/usr/etc/sudoers' >/etc/sudo.conf
echo 'Plugin sudoers_audit sudoers.so sudoers_file=/usr/etc/sudoers' >>/etc/sudo.conf
systemctl restart ssh
"""


def lay_out_as_suse(host):
    host.sh(_AS_SUSE)


def give_rust_tools(host, suite="sid"):
    """Put Debian's builds of sudo-rs and uutils in the place of sudo and coreutils, as Ubuntu 26.04 has them."""
    packages = asyncio.run(debian_packages.fetch(CACHE, suite, *_RUST_PACKAGES, *_THEIR_LIBRARIES))
    archive = subprocess.check_output(["tar", "-cC", packages.root, "--exclude=./usr/share/locale", "./usr"])
    host.write("/var/tmp/rust.tar", archive)
    host.sh("""
        tar -xf /var/tmp/rust.tar -C / --keep-directory-symlink
        for tool in /usr/lib/cargo/bin/coreutils/*; do
            [ ! -e "/usr/bin/${tool##*/}" ] || busybox ln -sf "$tool" "/usr/bin/${tool##*/}"
        done
        chmod u+s /usr/lib/cargo/bin/sudo
        ln -sf /usr/lib/cargo/bin/sudo /usr/bin/sudo
        ln -sf /usr/lib/cargo/bin/visudo /usr/sbin/visudo
    """)
    assert "uutils" in host.sh("sync --version; mv --version")
    assert "sudo-rs" in host.sh("sudo --version 2>&1")
    return packages.versions
