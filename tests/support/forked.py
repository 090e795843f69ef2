"""Runs `hostward` commands in real processes, forked from one that has done their imports.

Those are most of a command's cost, and the lab tests run over a thousand commands.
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
_FORKS.set_forkserver_preload([__name__, "typer._adapters", *(f"hostward.cli.{noun}" for noun in _NOUNS)])
_STREAMS = ("in", "out", "err")


def run_forked(command, *, input, timeout, **options):
    """In place of `subprocess.run`, for `env NAME=VALUE... python -m hostward WORDS` with captured text."""
    assert options == {"capture_output": True, "text": True, "errors": "replace"}
    start = command.index(sys.executable)
    environ = dict(os.environ) | dict(word.split("=", 1) for word in command[1:start])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in").write_text(input)
        process = _FORKS.Process(target=_become, args=(command[start + 3 :], environ, folder), daemon=True)
        process.start()
        process.join(timeout)
        late = process.is_alive()
        if late:
            process.kill()
            process.join()
        out, err = (Path(folder, name).read_text(errors="replace") for name in _STREAMS[1:])
    if late:
        raise subprocess.TimeoutExpired(command, timeout, out, err)
    return subprocess.CompletedProcess(command, process.exitcode, out, err)


def _become(words, environ, folder):
    for number, name in enumerate(_STREAMS):
        os.dup2(os.open(Path(folder, name), os.O_RDWR | os.O_CREAT), number)
    sys.stdin = os.fdopen(0)
    sys.argv = ["hostward", *words]
    os.environ.clear()
    os.environ.update(environ)
    main()
