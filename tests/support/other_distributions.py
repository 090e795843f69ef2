"""Gives a lab host the programs or the file layout of another distribution, and upgrades its agent there."""

import asyncio
import subprocess

from hostward.install.bundle import agent_build
from hostward.install.downloads import debian_packages
from tests.support.lab_site import AGENT, until
from tests.support.store import CACHE

OLD_BUILD = "0123456789abcdef"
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


def unpack_packages(host, suite, *names):
    """Lay the files that Debian's packages have in /usr over the host's, and give the packages' versions."""
    packages = asyncio.run(debian_packages.fetch(CACHE, suite, *names))
    archive = subprocess.check_output(["tar", "-cC", packages.root, "--exclude=./usr/share/locale", "./usr"])
    host.write("/var/tmp/packages.tar", archive)
    host.sh("tar -xf /var/tmp/packages.tar -C / --keep-directory-symlink; rm /var/tmp/packages.tar")
    return packages.versions


def give_rust_tools(host):
    """Put Debian's builds of sudo-rs and uutils in the place of sudo and coreutils, as Ubuntu 26.04 has them."""
    versions = unpack_packages(host, "sid", *_RUST_PACKAGES, *_THEIR_LIBRARIES)
    host.sh("""
        for tool in /usr/lib/cargo/bin/coreutils/*; do
            [ ! -e "/usr/bin/${tool##*/}" ] || busybox ln -sf "$tool" "/usr/bin/${tool##*/}"
        done
        chmod u+s /usr/lib/cargo/bin/sudo
        ln -sf /usr/lib/cargo/bin/sudo /usr/bin/sudo
        ln -sf /usr/lib/cargo/bin/visudo /usr/sbin/visudo
    """)
    assert "uutils" in host.sh("sync --version; mv --version")
    assert "sudo-rs" in host.sh("sudo --version 2>&1")
    return versions


def upgrade_the_agent(lab, host):
    """Make the agent say that it is another build, and have the hub replace it."""

    def version():
        return lab.hub_get("hosts", host.name)["status"]["facts"]["agentVersion"]

    host.sh(f"""
        systemctl stop {AGENT}
        cd /opt/hostward; mv $(readlink current) {OLD_BUILD}; ln -sfn {OLD_BUILD} current
        printf {OLD_BUILD} >current/build
        systemctl start {AGENT}
    """)
    until(lambda: version().endswith(OLD_BUILD), 600)
    try:
        lab.hostward("agents", "upgrade", host.name, "--retry", timeout=1200)
    finally:
        lab.hostward("agents", "upgrade", "--all", "--cancel")
    assert version().endswith(agent_build())
