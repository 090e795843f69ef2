"""Renders steps as lines of POSIX shell, which call the functions in `scripts/standalone`."""

import re
from collections.abc import Iterator, Sequence
from importlib import resources
from shlex import quote

from hostward.base.errors import HostwardError
from hostward.wire import link_pb2 as pb

DEFAULT_TIMEOUT = 600
# Shells lose or misread some control characters, and a terminal or an editor would change others.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_ESCAPED = re.compile(rb"[^\n -&(-\[\]-~]")


def library(*names: str) -> str:
    """Return the text of these files from `scripts/standalone`."""
    folder = resources.files("hostward.bootstrap").joinpath("scripts", "standalone")
    return "".join(folder.joinpath(name).read_text() + "\n" for name in names)


def compact_library(*names: str) -> str:
    """Return the same as `library`, without comments and indentation."""
    lines = (line.strip() for line in library(*names).splitlines())
    return "".join(f"{line}\n" for line in lines if line and not line.startswith("#"))


def as_one_group(text: str) -> str:
    """Wrap a script in braces.

    The shell reads a whole group before it runs any of it, so a script that is cut short does nothing.
    """
    return f"{{\n{text}exit 0\n}}\n"


def call(*words: str | int) -> str:
    """Return one command line, with each word quoted."""
    return " ".join(quote(str(word)) for word in words) + "\n"


def lines_of(steps: Sequence[pb.Step], *, recorded: bool) -> Iterator[str]:
    """Yield the shell for these steps. With `recorded`, the script also keeps an undo record."""
    yield f"steps={len(steps)}\n"
    for number, step in enumerate(steps, 1):
        yield "\n" + call("step", number, step.name, step.timeout_seconds or DEFAULT_TIMEOUT)
        if recorded:
            yield from (_undo(step, undo) for undo in step.undo)
        action = _action(step, recorded)
        yield f"{_data(step.unless.encode())}if ! unless_passes; then\n{action}fi\n" if step.unless else action


def _action(step: pb.Step, recorded: bool) -> str:
    match step.WhichOneof("action"):
        case "run":
            return _data(step.run.script.encode()) + "run\n"
        case "write_file":
            file = step.write_file
            verb = "append" if file.append else "write"
            return _data(file.content) + call(verb, _absolute(file.path), f"{file.mode:o}", file.owner)
        case "download" if recorded:
            source = step.download
            return call("download", _absolute(source.path), f"{source.mode:o}", source.url, source.sha256)
        case "revert" if recorded:
            return "if is_ours; then revert; entries=0; fi\n"
    raise _needs_agent(step)


def _undo(step: pb.Step, undo: pb.Undo) -> str:
    match undo.WhichOneof("action"):
        case "script":
            return call("on_undo", undo.script.name, undo.script.run, undo.script.check)
        case "directory":
            condition = ["if-empty"] if undo.directory.only_if_empty else []
            return call("watch", _absolute(undo.directory.path), *condition)
    raise _needs_agent(step)


def _needs_agent(step: pb.Step) -> HostwardError:
    return HostwardError(f"The step {step.name!r} needs Hostward's agent, and cannot be part of a script.")


def _absolute(path: str) -> str:
    """Refuse what the agent refuses. To undo a watch of the empty path, the script would unmount everything."""
    if not path.startswith("/"):
        raise HostwardError(f"{path!r} is not an absolute path.")
    return path


def _data(content: bytes) -> str:
    """Return the command that sets the next action's content.

    Plain text stays readable, and anything else is escaped.
    """
    text = content.decode(errors="replace")
    if text.encode() == content and not _CONTROL.search(text):
        return call("text", text)
    return call("bytes", _ESCAPED.sub(lambda byte: b"\\0%03o" % byte[0][0], content).decode())
