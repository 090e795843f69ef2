"""Runs the real agent in a temporary host: namespaces of its own, and an overlay on the lab's Debian.

The agent asks the sweep before each change that it makes. The sandbox's first process stands in for systemd.
"""

import asyncio
import contextlib
import ctypes
import fcntl
import importlib
import json
import logging
import multiprocessing
import os
import pkgutil
import signal
import socket
import struct
import sys
import threading
import traceback
import uuid
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # as the command does before it imports gRPC
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

import hostward.agent
from hostward.agent.daemon import run_agent
from hostward.agent.state import DEFAULT_PATH, StateDir
from hostward.base.backoff import Backoff
from hostward.hub.runtime.addresses import LINK_PORT
from hostward.lab import rootfs
from hostward.link import redial

for _module in pkgutil.walk_packages(hostward.agent.__path__, "hostward.agent."):
    importlib.import_module(_module.name)

_LIBC = ctypes.CDLL(None, use_errno=True)
_NAMESPACES = 0x20000 | 0x4000000 | 0x8000000 | 0x20000000 | 0x40000000  # mounts, name, IPC, processes, network
_READ_ONLY, _REMOUNT, _BIND, _ALL_PRIVATE = 1, 32, 4096, 16384 | 1 << 18
_DIE_WITH_PARENT, _DROP_CAPABILITY = 1, 24
_KEPT_CAPABILITIES = (0, 1, 3, 4, 5, 6, 7)  # for files, signals and users
_VERBS = {"os.rename": "write", "os.remove": "remove", "os.rmdir": "remove", "os.mkdir": "make"}
_BOOT_ID = "proc/sys/kernel/random/boot_id"


def run(folder, name, channel):
    _call(_LIBC.unshare(_NAMESPACES))
    if os.fork():
        multiprocessing.parent_process().join()
        os._exit(0)
    try:
        assert os.getpid() == 1
        _call(_LIBC.prctl(_DIE_WITH_PARENT, signal.SIGKILL))
        os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_APPEND), 2)
        _enter(folder, name)
        with socket.create_server(("127.0.0.1", LINK_PORT)) as listener:
            fcntl.ioctl(listener, 0x8914, struct.pack("16sH14x", b"lo", 1))  # up
            socket.send_fds(channel, [b"{}"], [listener.fileno()])
        _supervise(channel)
    except BaseException:
        traceback.print_exc()
    os._exit(1)


def _call(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _mount(source, target, kind="", flags=0, options=""):
    _call(_LIBC.mount(os.fsencode(source), os.fsencode(target), kind.encode(), flags, options.encode()))


def _bind_read_only(source, target):
    _mount(source, target, flags=_BIND)
    _mount("", target, flags=_BIND | _REMOUNT | _READ_ONLY)


def _enter(folder, name):
    root = folder / "root"
    _mount("", "/", flags=_ALL_PRIVATE)
    layers = f"lowerdir={folder / 'lower'}:{rootfs.path()},upperdir={folder / 'upper'},workdir={folder / 'work'}"
    libraries = sorted({Path(each) for each in sys.path if Path(each).is_absolute() and Path(each).is_dir()})
    for library in libraries:
        (folder / "lower" / library.relative_to("/")).mkdir(parents=True, exist_ok=True)
    _mount("overlay", root, "overlay", options=layers)
    for place in "dev", "run", "tmp":
        _mount("tmpfs", root / place, "tmpfs")
    for library in libraries:
        (root / library.relative_to("/")).mkdir(parents=True, exist_ok=True)
        _bind_read_only(library, root / library.relative_to("/"))
    for device in "null", "zero", "urandom":
        (root / "dev" / device).touch()
        _mount(f"/dev/{device}", root / "dev" / device, flags=_BIND)
    _mount("proc", root / "proc", "proc", _READ_ONLY)
    (root / "run/systemd/system").mkdir(parents=True)
    for shared, inside in ("boot", "run/boot"), ("boot", _BOOT_ID):
        if inside != _BOOT_ID:
            (root / inside).touch()
        _mount(folder / shared, root / inside, flags=_BIND)
    socket.sethostname(name)
    os.chroot(root)
    os.chdir("/")
    for capability in set(range(64)) - set(_KEPT_CAPABILITIES):
        _LIBC.prctl(_DROP_CAPABILITY, capability)


def _supervise(channel):
    """Start the agent again whenever it dies. SIGUSR1 is a reboot."""

    def end_all():
        for pid in (int(name) for name in os.listdir("/proc") if name.isdecimal() and name != "1"):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)

    def reboot(*_):
        end_all()
        Path("/run/boot").write_text(str(uuid.uuid4()))

    signal.signal(signal.SIGUSR1, reboot)
    while True:
        if not (agent := os.fork()):
            _run_agent(channel)
        while (ended := os.wait())[0] != agent:
            pass
        assert os.waitstatus_to_exitcode(ended[1]) == -signal.SIGKILL, "the agent ended by itself"
        end_all()


def _run_agent(channel):
    own, channel_lock = os.getpid(), threading.Lock()

    def ask(event, arguments):
        if event == "subprocess.Popen":
            words = [str(word) for word in arguments[1]]
            effect = "run", words[4] if words[0] == "timeout" else "a script"
        elif event == "open" and str(arguments[0]).endswith(".jsonl") and arguments[2] & (os.O_WRONLY | os.O_RDWR):
            effect = "append to", str(arguments[0])
        elif event in ("os.chmod", "os.chown") and not isinstance(arguments[0], int):
            effect = event.removeprefix("os."), os.fsdecode(arguments[0])
        elif event in _VERBS:
            path = os.fsdecode(arguments[event == "os.rename"])
            if event != "os.rename" and os.path.lexists(path) == (event == "os.mkdir"):
                return
            effect = _VERBS[event], path
        else:
            return
        with channel_lock:
            channel.send(json.dumps([own, *effect]).encode())
            while (answer := json.loads(channel.recv(1000)))[0] != own:
                pass  # for an agent that a reboot ended
            if answer[1]:
                os.kill(own, signal.SIGKILL)

    redial._AWAY = Backoff(0.05, 0.5)
    logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s", force=True)
    sys.addaudithook(ask)
    asyncio.run(run_agent(StateDir(DEFAULT_PATH), None, "", {}))
    raise AssertionError("the agent returned")
