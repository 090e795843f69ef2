"""Runs `hostward` commands in real processes, forked from one that has already done their imports.

Imports are most of a command's cost, and the lab tests run over a thousand commands.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from hostward.cli.main import main

_NOUNS = (
    "host",
    "machine",
    "cluster",
    "token",
    "grant",
    "pool",
    "maintenance",
    "upgrade",
    "user",
    "network",
    "capability",
    "topology",
)
_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload([__name__, "typer._adapters", *(f"hostward.cli.commands.{noun}" for noun in _NOUNS)])
_STREAMS = ("in", "out", "err")


def run_forked(command, *, input, timeout, **options):
    """Replace `subprocess.run` for a command `env NAME=VALUE... python -m hostward WORDS`, with captured text."""
    assert options == {"capture_output": True, "text": True, "errors": "replace"}
    start = command.index(sys.executable)
    environ = dict(os.environ) | dict(word.split("=", 1) for word in command[1:start])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text(input)
        process = _FORKS.Process(target=_run_command, args=(command[start + 3 :], environ, folder), daemon=True)
        process.start()
        process.join(timeout)
        timed_out = process.is_alive()
        if timed_out:
            process.kill()
            process.join()
        out, err = (Path(folder, name).read_text(errors="replace") for name in _STREAMS[1:])
    if timed_out:
        raise subprocess.TimeoutExpired(command, timeout, out, err)
    return subprocess.CompletedProcess(command, process.exitcode, out, err)


def _run_command(words, environ, folder):
    for number, name in enumerate(_STREAMS):
        os.dup2(os.open(Path(folder, name), os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["hostward", *words]
    os.environ.clear()
    os.environ.update(environ)
    main()
