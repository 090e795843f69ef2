"""Runs one virtual machine's QEMU, and keeps the connection of `lab exec` open through all of the guest's boots.

One runs for each virtual machine that is on, as `python -m hostward.lab.vm.supervisor FOLDER HOST`. It ends when the
guest powers itself off.
"""

import os
import subprocess
import sys
from pathlib import Path
from typing import IO

from hostward.base.errors import HostwardError, describe
from hostward.base.files import locked_folder
from hostward.base.json_text import decode_json
from hostward.lab import network
from hostward.lab.cgroups import Cgroup
from hostward.lab.processes import run
from hostward.lab.record import Folder, Record
from hostward.lab.service import host_cgroup
from hostward.lab.vm import disks, qemu, ssh

# QEMU starts paused, and sends events only after the first of these. So none of the guest's events is missed.
_START = b'{"execute": "qmp_capabilities"}\n{"execute": "cont"}\n'


def supervise(folder: Folder, name: str) -> int:
    """Run the virtual machine until it is off, and return QEMU's exit code."""
    os.chdir(folder.host(name))
    if not os.path.exists(disks.BASE):
        raise HostwardError("The Debian image of this virtual machine was deleted. Run `lab down`, then `lab up`.")
    record = _connect(folder, name)
    vm = record.host(name).vm
    assert vm is not None
    cgroup = (host_cgroup(record, name) / "boot").tracking_only
    cgroup.create()
    command = cgroup.wrap([*qemu.command(record, name, vm), "-S"])
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0) as process:
        assert process.stdin is not None
        assert process.stdout is not None
        try:
            process.stdin.write(_START)
            _follow_events(process.stdout, cgroup / "exec")
        except BaseException:
            process.kill()
            raise
    cgroup.destroy()
    network.remove(record.host_link(name))
    return process.returncode


def _connect(folder: Folder, name: str) -> Record:
    """Create the tap device that links the host to the lab's bridge."""
    with locked_folder(folder.path / "hosts"):  # or an unplug at this moment could be lost
        record = folder.load()
        run(["ip", "tuntap", "add", "dev", record.host_link(name), "mode", "tap"])
        network.isolate_link(record.host_link(name))
        network.attach(record, name, plugged=record.host(name).plugged)
    return record


def _follow_events(events: IO[bytes], cgroup: Cgroup) -> None:
    """Connect whenever the guest's sshd opens the serial port, and disconnect when it closes it or the guest resets.

    A serial port has no end of file. Without these events, the client of one boot would talk to the sshd of the next.
    """
    client: subprocess.Popen[bytes] | None = None
    for line in events:
        message = decode_json(line)
        if message.get("event") not in ("VSERPORT_CHANGE", "RESET"):
            continue
        if client:
            cgroup.destroy()
            client.wait()
            client = None
        Path(ssh.CONTROL_SOCKET).unlink(missing_ok=True)
        if message["data"].get("open"):
            cgroup.create()
            client = subprocess.Popen(cgroup.wrap(ssh.connection()), stdin=subprocess.DEVNULL)


if __name__ == "__main__":
    try:
        sys.exit(supervise(Folder(Path(sys.argv[1])), sys.argv[2]))
    except (HostwardError, OSError) as error:
        sys.exit(describe(error))
