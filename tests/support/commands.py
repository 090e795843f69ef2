"""Inspects the CLI's commands and flags without running them."""

import functools
import shlex

from hostward.agent import main as agent
from hostward.cli.main import NOUNS, command_of


@functools.cache
def commands():
    """Return every command by its words. The agent's are left out, because it has a parser of its own."""
    found = {}
    for noun in sorted(set(NOUNS) - {"agent"}):
        command = command_of(noun)
        verbs = getattr(command, "commands", {})
        found |= {(noun, verb): each for verb, each in verbs.items()}
        found |= {(noun,): command} if not verbs or command.invoke_without_command else {}
    return found


def parses(line):
    """Return whether a line names a real command and real flags. Values are not checked."""
    _, *words = shlex.split(line, comments=True)
    if words[0] == "agent":
        return f"{words[1]} " in agent._parser()._subparsers._group_actions[0].choices["agent"].format_help()
    words = ["restore", "from", *words[1:]] if words[0] == "restore" and tuple(words[:2]) not in commands() else words
    command = commands().get(tuple(words[:2])) or commands().get(tuple(words[:1]))
    flags = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} if command else set()
    own = words[: words.index("--")] if "--" in words else words
    return bool(command) and {
        word.partition("=")[0] for word in own if word.startswith("-") and word != "-"
    } <= flags | {"--help"}
