"""Denies a cgroup v2 access to every block device, so that lab hosts cannot open this machine's disks.

Cgroup v2 has no `devices.deny` file. The rule has to be a BPF program.
"""

import ctypes
import os
import struct
from pathlib import Path

from hostward.base.errors import HostwardError

_SYSCALL = {"x86_64": 321, "aarch64": 280}
_PROG_LOAD, _PROG_ATTACH = 5, 8
_TYPE_CGROUP_DEVICE, _ATTACH_CGROUP_DEVICE = 15, 6
_ALLOW_MULTI = 2  # runc and systemd add their own programs below; all of them must agree
_BLOCK, _MKNOD = 1, 1

# (opcode, destination register, source register, offset, constant). The context starts with access << 16 | type.
_PROGRAM = [
    (0x61, 2, 1, 0, 0),  # r2 = that word
    (0xB7, 0, 0, 0, 1),  # answer = allow
    (0x15, 2, 0, 3, _MKNOD << 16 | _BLOCK),  # only making a node: done
    (0x57, 2, 0, 0, 0xFFFF),  # r2 = the type
    (0x55, 2, 0, 1, _BLOCK),  # no block device: done
    (0xB7, 0, 0, 0, 0),  # answer = deny
    (0x95, 0, 0, 0, 0),  # exit
]


def deny_block_devices(cgroup: Path) -> None:
    """Attach the filter. The kernel drops it with the cgroup."""
    code = ctypes.create_string_buffer(
        b"".join(
            struct.pack("<BBhi", op, source << 4 | target, offset, k) for op, target, source, offset, k in _PROGRAM
        )
    )
    licence = ctypes.create_string_buffer(b"")
    load = struct.pack("<IIQQ", _TYPE_CGROUP_DEVICE, len(_PROGRAM), ctypes.addressof(code), ctypes.addressof(licence))
    with open(_bpf(_PROG_LOAD, load), "rb", buffering=0) as program:
        target = os.open(cgroup, os.O_RDONLY | os.O_DIRECTORY)
        try:
            _bpf(_PROG_ATTACH, struct.pack("<IIII", target, program.fileno(), _ATTACH_CGROUP_DEVICE, _ALLOW_MULTI))
        finally:
            os.close(target)


def _bpf(command: int, attributes: bytes) -> int:
    libc = ctypes.CDLL(None, use_errno=True)
    buffer = ctypes.create_string_buffer(attributes, 128)
    result: int = libc.syscall(
        ctypes.c_long(_SYSCALL[os.uname().machine]), ctypes.c_long(command), buffer, ctypes.c_long(128)
    )
    if result < 0:
        raise HostwardError(
            f"Cannot keep lab hosts from this machine's disks (bpf: {os.strerror(ctypes.get_errno())}). "
            "The lab needs a kernel with CONFIG_CGROUP_BPF."
        )
    return result
