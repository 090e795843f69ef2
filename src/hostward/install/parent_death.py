"""Makes the kernel kill a program when the hub dies, so that not even `kill -9` leaves an orphan.

The parent-death signal cannot be set between fork and exec, where running Python is unsafe beside gRPC's threads. So
this file is also a script, which sets the signal and then execs the program. It imports only the standard library.
"""

import ctypes
import fcntl
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence

GO_TUNING = ("GOGC", "GOMAXPROCS", "GOMEMLIMIT")
"""Variables that are always passed on. They trade memory for CPU, and change nothing else."""

_PR_SET_PDEATHSIG = 1


def go_tuning(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: environ[name] for name in GO_TUNING if name in environ}


def with_parent_death_signal(
    command: Sequence[str], variables: Mapping[str, str], *, inherit: bool, lock: str = ""
) -> list[str]:
    """Wrap a command so that it is killed when the thread that starts it ends.

    Its environment is `variables`, on top of this process's if `inherit`. It holds a shared lock on the file `lock`
    for as long as it lives. Start it with `subprocess.Popen`: uvloop's own spawn forks the whole interpreter.
    """
    settings = json.dumps([os.getpid(), dict(variables), inherit, lock])
    return [sys.executable, "-I", "-S", __file__, settings, *command]


def _exec_with_signal(settings: str, *command: str) -> None:
    parent, variables, inherit, lock = json.loads(settings)
    # SIGKILL, because nobody is left to follow up a SIGTERM. etcd has synced all that it acknowledged.
    if ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL)) != 0:
        sys.exit("prctl(PR_SET_PDEATHSIG) was refused")
    os.umask(0o077)
    if lock:
        descriptor = os.open(lock, os.O_RDWR | os.O_CREAT, 0o600)
        os.set_inheritable(descriptor, True)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
    if os.getppid() != parent:
        sys.exit("the hub has already gone")
    try:
        os.execve(command[0], command, {**(os.environ if inherit else go_tuning(os.environ)), **variables})
    except OSError as error:
        sys.exit(f"cannot run {command[0]}: {error.strerror}")


if __name__ == "__main__":
    _exec_with_signal(*sys.argv[1:])
