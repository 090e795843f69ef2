"""Provides what a real site gives its hosts: a name server, trust in its registry, and a mirror of Docker Hub."""

import socket
from pathlib import Path

from hostward.base.files import write_atomic
from hostward.lab import registry
from hostward.lab.binaries import Binaries
from hostward.lab.processes import wait_for
from hostward.lab.record import Folder
from hostward.lab.service import Service

NAME_SERVER = "name-server"
_BUNDLE = "etc/ssl/certs/ca-certificates.crt"
_COREFILE = """\
.:53 {{
    bind {address}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""


def host_files(folder: Folder, root: Path) -> dict[str, bytes]:
    """Return the files that a host needs in this lab, by their paths below `/`. `root` is its Debian root."""
    record = folder.load()
    authority = registry.authority_file(folder).read_bytes()
    return {
        "etc/resolv.conf": f"nameserver {record.address}\n".encode(),
        # These two are what an administrator's copy and `update-ca-certificates` would leave.
        "usr/local/share/ca-certificates/hostward-lab.crt": authority,
        _BUNDLE: (root / _BUNDLE).read_bytes() + authority,
        # As `server`, and not as a `host` before it, so that containerd never falls back on Docker Hub itself.
        "etc/containerd/certs.d/docker.io/hosts.toml": f'server = "https://{registry.address(record)}"\n'.encode(),
    }


def start_name_server(folder: Folder, lab_binaries: Binaries) -> None:
    """Start a name server that knows no name and asks no other server.

    A cluster's CoreDNS does not start on a host that has no name server, and a server that is named but silent would
    make every look-up slow. If the machine's own name server has taken port 53 on all addresses, that one serves.
    """
    address = folder.load().address
    if _takes_connections(address):
        return
    corefile = folder.path / "state/Corefile"
    write_atomic(corefile, _COREFILE.format(address=address))
    service = Service(folder, NAME_SERVER)
    started = service.start([lab_binaries.coredns, "-conf", corefile])
    wait_for(lambda: _takes_connections(address), f"the name server does not answer. See {service.log}.", *started)


def _takes_connections(address: str) -> bool:
    try:
        socket.create_connection((address, 53), timeout=5).close()
    except OSError:
        return False
    return True
