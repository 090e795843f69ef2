"""Runs Debian's tinyproxy as the only route out of a lab's site."""

import asyncio
import contextlib
import socket
import subprocess

from hostward.cli.paths import cache_dir
from hostward.install.downloads import debian_packages
from tests.support.lab_site import until

PASSWORD = "s3cret-of-the-site"


@contextlib.contextmanager
def egress_proxy(lab, folder):
    """Start a proxy that wants a password, and let the lab's hosts dial nothing else on this machine.

    Returns the proxy's URL and its log. The proxy leads only to this machine's address in the lab.
    """
    unpacked = asyncio.run(debian_packages.fetch(cache_dir(), "bookworm", "tinyproxy-bin"))
    address, log = lab.hub.address, folder / "tinyproxy.log"
    with socket.create_server((address, 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "allowed").write_text(f"^{address}$\n")
    settings = [f"Listen {address}", f"Port {port}", f"BasicAuth shop {PASSWORD}", "Timeout 600", "LogLevel Connect"]
    settings += [f'Filter "{folder / "allowed"}"', "FilterDefaultDeny Yes", f'LogFile "{log}"']
    (folder / "tinyproxy.conf").write_text("\n".join([*settings, ""]))
    command = [unpacked.root / "usr/bin/tinyproxy", "-d", "-c", folder / "tinyproxy.conf"]
    with subprocess.Popen(command) as proxy:
        try:
            until(lambda: _listens(address, port))
            rule = f"ip daddr {address} ct state new tcp dport != {port} reject;"
            for host in lab.hosts:
                host.run("nft", f"table ip site {{ chain out {{ type filter hook output priority -10; {rule} }}; }}")
            yield f"http://shop:{PASSWORD}@{address}:{port}", log
        finally:
            proxy.kill()


def _listens(address, port):
    with socket.socket() as probe:
        return probe.connect_ex((address, port)) == 0
