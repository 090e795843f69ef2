"""Measures and caps the memory of a process that a test has started."""

import re
import resource
from pathlib import Path

MIB = 2**20


def memory_of(pid, field="VmRSS"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) * 1024


def cap_memory(pid, room):
    """Make the kernel refuse a process more than `room` bytes beyond what it has now."""
    _, hard = resource.prlimit(pid, resource.RLIMIT_DATA)
    resource.prlimit(pid, resource.RLIMIT_DATA, (memory_of(pid, "VmData") + room, hard))


def watch_growth(pid):
    """Return a function that tells by how many bytes a process's resident memory has peaked above its present size."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # starts the high-water mark anew
    before = memory_of(pid)
    return lambda: memory_of(pid, "VmHWM") - before


def allow_many_files():
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
