"""Helpers that build steps, and that assemble their scripts from files."""

from collections.abc import Iterable, Mapping
from importlib import resources
from shlex import quote

from hostward.wire import link_pb2 as pb


def write(path: str, content: str, mode: int = 0o644) -> pb.Step:
    """Build a step that writes a file."""
    action = pb.WriteFile(path=path, content=content.encode(), mode=mode)
    return pb.Step(name=f"write {path}", repeatable=True, write_file=action)


def run(name: str, script: str, *, timeout: int, repeatable: bool, undo: Iterable[pb.Undo] = ()) -> pb.Step:
    """Build a step that runs a shell script."""
    return pb.Step(name=name, repeatable=repeatable, timeout_seconds=timeout, undo=undo, run=pb.Run(script=script))


def script(*names: str, **variables: str) -> str:
    """Join files from this package's `scripts` folder into one script, with these variables set."""
    return script_from("hostward.bootstrap", names, variables)


def script_from(package: str, names: Iterable[str], variables: Mapping[str, object]) -> str:
    """Join files from a package's `scripts` folder into one script. Values reach it only as quoted variables."""
    folder = resources.files(package).joinpath("scripts")
    text = "".join(folder.joinpath(name).read_text() for name in ("common.sh", *names))
    return "".join(f"{variable}={quote(str(value))}\n" for variable, value in variables.items()) + text
