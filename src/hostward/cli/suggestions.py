"""Makes each command that a message suggests work as printed, by adding the options that found this hub and team.

The hub writes many of those messages, and cannot know what the user typed. So the options are added as text is printed.
"""

import contextlib
import re
import shlex
from collections.abc import Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, replace

from hostward.base.errors import HostwardError
from hostward.cli.main import NOUNS

_WITHOUT_STORE = (
    *("agent", "bootstrap", "cluster-agent", "completion", "demo", "fetch", "hub", "lab", "node-state"),
    *("restore from", "restore identity"),
)
_AT_ANOTHER_HUB = ("network identity", "network add-broker")
_WITHOUT_TEAM = (
    *("agents", "backup", "grant", "release", "token"),
    *("host add", "host approve", "host release", "host retire", "host retry", "host revoke"),
)
_STORES_OWN_KIND = re.compile(r"namespace|serviceaccount|\S+\.(hostward\.dev|x-k8s\.io)")
# A command follows a colon, a backtick or a gap, or starts a line. It ends with its sentence, or where the next begins.
_WORD = r"(?![A-Z][a-z])(?:'[^'\n]*'|[^\s'\"\\`().,;|]|[.,](?=[^\s`)]))+"
_COMMAND = re.compile(rf"(?:^|(?<=: )|(?<=`)|(?<=  ))(?:hostward|kubectl)(?: {_WORD})+", re.MULTILINE)


@dataclass(frozen=True)
class SharedOptions:
    """The words that another command needs, to reach the same store and team as this one."""

    hostward: Sequence[str] = ()
    kubectl: Sequence[str] = ()
    """These may name a kubeconfig that the user did not, since kubectl does not look for a local hub."""
    team: str = ""


_current: ContextVar[SharedOptions | None] = ContextVar("shared options", default=None)


@contextlib.contextmanager
def suggesting_with(options: SharedOptions) -> Iterator[None]:
    """Complete the commands in what the block prints, and in the error that it raises."""
    token = _current.set(options)
    try:
        yield
    except HostwardError as error:
        error.args = (completed(str(error)),)
        raise
    finally:
        _current.reset(token)


def completed(text: str, team: str = "") -> str:
    """Add the missing options to each command in the text. Give `team` if the text is about another than that of -n.

    The indented lines below a message quote what a host or a program has said, so they stay as they are.
    """
    current = _current.get()
    if current is None:
        return text
    options = replace(current, team=team or current.team)

    def complete(found: re.Match[str]) -> str:
        line_start = text.rfind("\n", 0, found.start()) + 1
        if line_start and text[line_start] == " ":
            return found[0]
        return " ".join([found[0], *map(shlex.quote, _missing(found[0], options))])

    return _COMMAND.sub(complete, text)


def _missing(command: str, options: SharedOptions) -> list[str]:
    program, *words = shlex.split(command)
    flags = {word.partition("=")[0] for word in words}
    has_store = bool(flags & {"--kubeconfig", "--context"})
    if program == "kubectl":
        is_for_store = len(words) > 1 and _STORES_OWN_KIND.fullmatch(words[1])
        return [*options.kubectl] if is_for_store and not has_store else []
    names = {words[0], " ".join(words[:2])}
    if words[0] not in NOUNS or names & {*_WITHOUT_STORE, *_AT_ANOTHER_HUB}:
        return []
    has_team = flags & {"-n", "--namespace", "-A", "--all-namespaces"}
    team = ["-n", options.team] if options.team and not has_team and names.isdisjoint(_WITHOUT_TEAM) else []
    return team if has_store else [*team, *options.hostward]
