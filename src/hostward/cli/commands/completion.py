"""Print the script that completes commands in your shell.

The shell hands over the line so far, and gets one candidate a line.
"""

import asyncio
import contextlib
import shlex
import typing
from collections.abc import Iterator
from enum import StrEnum
from typing import Annotated, Any

import typer
from typer import Argument, Option

from hostward.api import crds
from hostward.base.errors import HostwardError
from hostward.cli.arguments import Names
from hostward.cli.main import NOUNS, SHARED_FLAGS, command_of, new_app
from hostward.cli.store import Store, command
from hostward.kube.codec import header_of

app = new_app()
_lister = new_app()

_LIST_SECONDS = 3.0


class Shell(StrEnum):
    """The shells that have a script."""

    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


_SCRIPTS = {
    Shell.BASH: """_hostward() {
    mapfile -t COMPREPLY < <(hostward completion bash --line="${COMP_LINE:0:COMP_POINT}" 2>/dev/null)
}
complete -o default -F _hostward hostward""",
    Shell.ZSH: """#compdef hostward
_hostward() {
    local -a found=(${(f)"$(hostward completion zsh --line="${(j: :)words[1,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
compdef _hostward hostward""",
    Shell.FISH: """function __hostward
    hostward completion fish --line=(commandline --current-process --cut-at-cursor | string collect) 2>/dev/null
    or __fish_complete_path (commandline --current-token)
end
complete --command hostward --no-files --arguments '(__hostward)'""",
}


@app.command()
def completion(
    shell: Annotated[Shell, Argument(help="Your shell.")], line: Annotated[str | None, Option(hidden=True)] = None
) -> None:
    """Print the script that completes commands, flags and names. In ~/.bashrc: source <(hostward completion bash)"""
    if line is None:
        return print(_SCRIPTS[shell])
    try:
        *before, current = shlex.split(f"{line}\0")[1:] or ["\0"]
    except ValueError:  # in the middle of a quotation
        raise typer.Exit(1) from None
    current, start = current.rstrip("\0"), ""
    if current.startswith("--") and "=" in current:
        flag, _, current = current.partition("=")
        before, start = [*before, flag], "" if shell is Shell.BASH else f"{flag}="  # bash begins a word after =
    found = sorted({start + each for each in _candidates(before, current) if each.startswith(current)})
    if not found:
        raise typer.Exit(1)
    return print("\n".join(found))


def _candidates(before: list[str], current: str) -> Iterator[str]:
    found: Any = None
    shared: list[str] = []
    given, words = 0, iter(before)
    for word in words:
        if word.startswith("-"):
            flag, equals, value = word.partition("=")
            option = next((each for each in _parameters(found, "option") if flag in each.opts), None)
            takes_the_next = not equals and (flag in SHARED_FLAGS or (option and not option.is_flag))
            if takes_the_next and (value := next(words, "\0")) == "\0":
                yield from _values(found, option, shared) if option else ()
                return
            shared += [flag, value] if flag in SHARED_FLAGS else []
        elif found is None:
            if word not in NOUNS or word == "agent":  # which has a parser of its own, for hosts
                return
            found = command_of(word)
        elif getattr(found, "commands", None):
            if (found := found.commands.get(word)) is None:
                return
        else:
            given += 1
    if current.startswith("-"):
        options = (each for each in _parameters(found, "option") if not each.hidden)
        yield from ("--help", *(name for each in options for name in (*each.opts, *each.secondary_opts)))
    elif found is None:
        yield from NOUNS
    elif getattr(found, "commands", None):
        yield from (name for name, each in found.commands.items() if not each.hidden)
    elif arguments := [each for at, each in enumerate(_parameters(found, "argument")) if at >= given or each.nargs < 0]:
        yield from _values(found, arguments[0], shared)


def _parameters(found: Any, sort: str) -> list[Any]:
    return [each for each in found.params if each.param_type_name == sort] if found else []


def _values(found: Any, parameter: Any, shared: list[str]) -> Iterator[str]:
    hint = typing.get_type_hints(found.callback, include_extras=True).get(parameter.name)
    for part in typing.get_args(hint):
        if isinstance(part, type) and issubclass(part, StrEnum):
            yield from part
        elif isinstance(part, Names):
            names: list[str] = []
            with contextlib.suppress(HostwardError, TimeoutError):  # with no hub, there is just nothing to offer
                typer.main.get_command(_lister).main([*part.kinds, *shared], standalone_mode=False, obj=names)
            yield from names


@command(_lister, "names")
async def _list_names(store: Store, ctx: typer.Context, kinds: list[str]) -> None:
    async def add(cls: Any) -> None:
        with contextlib.suppress(HostwardError):
            listed = await store.client.digest(cls.KIND, lambda item: header_of(item).name, store.scope(cls))
            ctx.obj.extend(listed.items)

    async with asyncio.timeout(_LIST_SECONDS):
        await asyncio.gather(*(add(cls) for cls in crds.KINDS if cls.KIND.name in kinds))
