"""Refuses command lines that the parser would silently misread, such as one that gives an option twice."""

import copy
from collections.abc import Callable
from pathlib import Path
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.sizes import check_typed_size
from hostward.base.text import is_utf8

MAY_BE_EMPTY = "''"
"""An option takes an empty value only if its help says, with this, what that means."""

_READERS: dict[str | None, Callable[[str], object]] = {"DURATION": parse_duration, "SIZE": check_typed_size}


class CheckedCommand(TyperCommand):
    """A command that checks its words before the parser reads them."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _check_words(self, ctx, args)
        return super().parse_args(ctx, args)


class CheckedGroup(TyperGroup):
    """A group of commands that checks its own options in the same way."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _check_words(self, ctx, args)
        return super().parse_args(ctx, args)


class CheckedApp(typer.Typer):
    """A noun whose commands all make the checks."""

    def command(self, name: str | None = None, **options: Any) -> Any:
        return super().command(name, cls=CheckedCommand, **options)


def _check_words(command: Any, ctx: Any, words: list[str]) -> None:
    params = command.get_params(ctx)
    given = _every_value(command, ctx, words)
    if "help" in given:
        return
    flags = {flag for each in params if _is_option(each) for flag in (*each.opts, *each.secondary_opts)}
    for param in params:
        values = given.get(param.name)
        if values is None or _is_another_program(param):
            continue
        values = [values] if isinstance(values, str) else values
        if _is_option(param) and not param.multiple and len(set(values)) > 1:
            raise InputError(_conflict(param))
        for value in values:
            if isinstance(value, str):
                _check_value(param, value, flags_typed=flags.intersection(words))


def _every_value(command: Any, ctx: Any, words: list[str]) -> dict[str, Any]:
    """Parse the words as if each option could be repeated. The real parser keeps only an option's last value."""
    twin = copy.copy(command)
    twin.params = [copy.copy(each) for each in command.params]
    for param in filter(_is_option, twin.params):
        param.multiple = True
    values, _, _ = twin.make_parser(ctx).parse_args(list(words))
    return dict(values)


def _conflict(option: Any) -> str:
    if option.secondary_opts:
        return f"{option.opts[0]} and {option.secondary_opts[0]} contradict each other. Give one of them."
    return f"{option.opts[0]} takes one value, and was given several. Give it once."


def _check_value(param: Any, value: str, flags_typed: set[str]) -> None:
    name = param.opts[0] if _is_option(param) else (param.metavar or param.name.upper()).strip("[].")
    if not is_utf8(value) and not _is_path(param):
        raise InputError(f"The value of {name} is not UTF-8 text. Check the encoding of your terminal or script.")
    if not value.strip() and MAY_BE_EMPTY not in (param.help or ""):
        raise InputError(f"The value of {name} is empty, as that of an unset variable is. Give one, or leave it out.")
    if _is_option(param) and value in flags_typed:
        raise InputError(f"{name} needs a value, and is followed by {value}. If that is the value: {name}={value}")
    if read := _READERS.get(param.metavar):
        try:
            read(value)
        except InputError as error:
            raise InputError(f"{name}: {error}") from None


def _is_option(param: Any) -> bool:
    return bool(param.param_type_name == "option")


def _is_path(param: Any) -> bool:
    """Whether a parameter names a file. A file's name is bytes, which need not be UTF-8."""
    return param.type_descriptor.annotation is Path


def _is_another_program(param: Any) -> bool:
    """Whether a parameter takes the words after `--`, which are passed on unchecked."""
    return "-- " in (param.metavar or "")
