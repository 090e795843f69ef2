"""The reference pages of the manual, from the commands' and the resources' own descriptions."""

import argparse
import inspect
from collections.abc import Iterator
from enum import Enum
from typing import Any

from hostward.agent import main as agent
from hostward.api import crds
from hostward.cli.main import NOUNS, command_of, summary_of

_MADE = "<!-- Made by `make generate`. Do not edit. -->"
_SHARED = {"kubeconfig", "context", "namespace"}


def commands() -> str:
    lines = [_MADE, "# Commands", "", "[The hub](hub.md#how-commands-find-it) has the exit codes, and how a command"]
    lines += ["finds the store. Those marked *store* also take `--kubeconfig`, `--context` and `-n`.", ""]
    lines += _table(("Command", "Does"), ((f"[`{noun}`](#{noun})", summary_of(noun)) for noun in NOUNS))
    for noun in NOUNS:
        lines += ["", f"## {noun}"]
        if noun == "agent":
            lines += _agent()
            continue
        command = command_of(noun)
        verbs = {name: each for name, each in getattr(command, "commands", {}).items() if not each.hidden}
        if not verbs or command.invoke_without_command:
            lines += _command(noun, command)
        for name, each in verbs.items():
            lines += ["", f"### {noun} {name}", *_command(f"{noun} {name}", each)]
    return "\n".join([*lines, ""])


def resources() -> str:
    lines = [_MADE, "# Resources", "", "`kubectl explain` says the same. Each status also has `observedGeneration`"]
    lines += ["and `conditions`. A selector has Kubernetes' `matchLabels` and `matchExpressions`.", ""]
    models = sorted(crds.KINDS, key=lambda model: model.KIND.name)
    schemas = {each: crds.definition(each)["spec"]["versions"][0]["schema"]["openAPIV3Schema"] for each in models}
    rows = (
        (f"[{kind.name}](#{kind.name.lower()})", "team" if kind.namespaced else "cluster", schemas[each]["description"])
        for each in models
        for kind in [each.KIND]
    )
    lines += _table(("Kind", "Scope", "Says"), rows)
    for model, schema in schemas.items():
        parts = {name: part for name, part in schema["properties"].items() if name in ("spec", "status")}
        lines += ["", f"## {model.KIND.name}", "", f"`apiVersion: {model.KIND.api_version}`", ""]
        lines += _table(("Field", "Type", "Says"), _fields("", {**schema, "properties": parts}))
    return "\n".join([*lines, ""])


def _command(words: str, command: Any) -> list[str]:
    parameters = [each for each in command.params if not each.hidden]
    is_of_store = inspect.iscoroutinefunction(inspect.unwrap(command.callback))
    arguments = [each for each in parameters if each.param_type_name == "argument"]
    options = [each for each in parameters if each not in arguments and not (is_of_store and each.name in _SHARED)]
    usage = " ".join(["hostward", words, *map(_argument, arguments)])
    lines = [
        "",
        f"`{usage}`{' *(store)*' if is_of_store else ''}",
        "",
        " ".join(inspect.cleandoc(command.help).split()),
    ]
    rows = [(f"`{_argument(each)}`", each.help) for each in arguments]
    rows += [(f"`{', '.join([*each.opts, *each.secondary_opts])}`", _option_help(each)) for each in options]
    return [*lines, *(["", *_table(("Takes", "Means"), rows)] if rows else [])]


def _argument(parameter: Any) -> str:
    name = parameter.metavar or parameter.name.upper()
    name = name if parameter.required or "[" in name else f"[{name}]"
    return f"{name}..." if parameter.nargs < 0 and not name.endswith(("...", "COMMAND]")) else name


def _option_help(option: Any) -> str:
    default = option.default.value if isinstance(option.default, Enum) else option.default
    is_shown = default not in (None, "", False, ()) and isinstance(default, str | int | float) and default is not True
    kinds = [each.value for each in type(option.default)] if isinstance(option.default, Enum) else []
    notes = [f"One of {', '.join(kinds)}." * bool(kinds), "Required." * option.required]
    return " ".join(
        filter(None, [option.help, *notes, f"Default: `{default}`" * (is_shown and "Default" not in option.help)])
    )


def _agent() -> Iterator[str]:
    def choices(parser: argparse.ArgumentParser) -> Any:
        return next(each for each in parser._actions if isinstance(each, argparse._SubParsersAction))

    verbs = choices(choices(agent._parser()).choices["agent"])
    for verb in verbs._choices_actions:
        options = [each for each in verbs.choices[verb.dest]._actions if each.dest != "help"]
        rows = ((f"`{', '.join(o.option_strings)}`", (o.help or "The form of the output.") % vars(o)) for o in options)
        yield from ("", f"### agent {verb.dest}", "", f"`hostward agent {verb.dest}`", "", verb.help, "")
        yield from _table(("Takes", "Means"), rows)


def _fields(prefix: str, schema: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    for name, field in schema.get("properties", {}).items():
        if prefix == "status." and name in ("conditions", "observedGeneration"):
            continue
        inner, is_list = field.get("items", field), "items" in field
        is_selector = "matchLabels" in inner.get("properties", {})
        kind = "selector" if is_selector else " or ".join(inner.get("enum", [])) or inner.get("type", "number or share")
        default = f"Default: `{field['default']}`".replace("True", "true") if field.get("default") else ""
        said = field.get("description") or inner.get("description", "")
        if prefix:
            required = "Required." * (name in schema.get("required", ()) and prefix.startswith("spec"))
            yield (
                f"`{prefix}{name}`",
                f"list of {kind}" if is_list else kind,
                " ".join(filter(None, (said, required, default))),
            )
        if not is_selector:
            yield from _fields(f"{prefix}{name}{'[]' * is_list}.", inner)


def _table(headings: tuple[str, ...], rows: Any) -> list[str]:
    def line(cells: Any) -> str:
        escaped = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(cell if '`' in cell else cell.replace('<', '&lt;') for cell in escaped)} |"

    return [line(headings), "|" + "---|" * len(headings), *map(line, rows)]
