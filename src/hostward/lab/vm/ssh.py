"""Builds the SSH commands with which the lab runs programs in a virtual machine.

The connection goes over a serial port, so it works while the host is unplugged and whatever its firewall says. The port
carries one connection. The supervisor holds it open, and each command is a further session in it, with input, an exit
code and a terminal of its own. All of these commands must run in the host's folder, since their paths are relative.
"""

from hostward.lab.vm import disks, qemu

CONTROL_SOCKET = "exec.sock"
"""OpenSSH's control socket, which exists while the connection is open."""

_SSH = ("ssh", "-F", "none", "-S", CONTROL_SOCKET, "-e", "none", "-o", "BatchMode=yes")
_TARGET = "root@lab-host.invalid"


def connection() -> list[str]:
    """Return the command that opens the connection and holds it."""
    options = {
        "ProxyCommand": f"socat - UNIX-CONNECT:{qemu.EXEC_SOCKET}",
        "IdentityFile": disks.KEY,
        "IdentityAgent": "none",
        # Nobody can come between: only root can open the socket.
        "StrictHostKeyChecking": "no",
        "UserKnownHostsFile": "/dev/null",
        "LogLevel": "ERROR",
    }
    return [*_SSH, "-M", "-N", *(f"-o{name}={value}" for name, value in options.items()), _TARGET]


def session(script: str, *, terminal: bool = False) -> list[str]:
    """Return the command that runs a script in root's shell. It fails if no connection is open."""
    return [*_SSH, "-q", "-oProxyCommand=false", "-tt" if terminal else "-T", _TARGET, script]
