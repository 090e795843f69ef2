"""Renders `## template: jinja`.

A team's template runs inside the hub, and jinja's sandbox limits neither time nor memory. So only constructs that run
at most once are allowed (no loops, macros or includes), their number is limited, and so is the size of each value.
"""

import traceback
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.sandbox import SandboxedEnvironment
from jinja2.visitor import NodeTransformer

from hostward.base.bounded_yaml import name_of
from hostward.base.errors import InputError
from hostward.bootstrap.cloud_config.limits import WHAT, check_size, refusal
from hostward.bootstrap.cloud_config.source_lines import Origin, SourceLines
from hostward.bootstrap.cloud_config.variables import SUMMARY, HostVariables, instance_data

MAX_TOKENS = 10_000
MAX_DEPTH = 40
MAX_VALUE = 4096
MAX_WORD = 100

_FILTERS = ("default", "d", "first", "join", "last", "length", "lower", "replace", "string", "trim", "upper")
_TESTS = ("defined", "undefined", "none", "string")
_METHODS = ("endswith", "lower", "lstrip", "replace", "rsplit", "rstrip", "split", "startswith", "strip", "upper")
_GROWING = (nodes.Add, nodes.Call, nodes.Concat, nodes.Const, nodes.Filter, nodes.List)
_ALLOWED = (
    *_GROWING,
    *(nodes.Template, nodes.Output, nodes.TemplateData, nodes.If, nodes.Assign),
    *(nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Keyword, nodes.Neg),
    *(nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.And, nodes.Or, nodes.Not, nodes.Test),
)
_WRITTEN_AS = {"AssignBlock": "set ... endset", "CallBlock": "call", "FilterBlock": "filter", "FromImport": "from"}


def render(source: str, variables: HostVariables, origins: SourceLines | None = None) -> str:
    """Render a template for one host, and record in `origins` where each piece of the result came from."""
    origins = origins or SourceLines()
    template = _compile(source, origins)
    pieces, size = [], 0
    try:
        for piece in template.generate(instance_data(variables)):
            size += len(piece.encode())
            check_size(size)
            pieces.append(piece)
            origins.add(piece)
    except InputError:
        raise
    except Exception as error:  # an expression can fail in any way that Python can
        frames = traceback.walk_tb(error.__traceback__)
        lines = [line for frame, line in frames if frame.f_code.co_filename == "<template>"]
        problem = str(error) if isinstance(error, _Refused) else "the template has an expression that makes no sense."
        raise (refusal(lines[-1], problem) if lines else InputError(f"{WHAT}: {problem}")) from None
    return "".join(pieces)


def _compile(source: str, origins: SourceLines) -> jinja2.Template:
    @jinja2.pass_context
    def located(_context: object, value: object, line: int, is_literal: bool) -> object:
        origins.origin = Origin(line, is_literal)
        return value

    sandbox = _Sandbox(undefined=_Undefined, trim_blocks=True, keep_trailing_newline=True, optimized=False)
    sandbox.globals.clear()
    sandbox.filters.update(bounded=_bounded, located=located)
    try:
        _check_tokens(sandbox, source)
        tree = sandbox.parse(source)
        _check(tree, 0, 1)
        tree = _Bounding().visit(tree)
        for output in list(tree.find_all(nodes.Output)):
            output.nodes = [_located(piece) for piece in output.nodes]
        return sandbox.from_string(tree.set_environment(sandbox))
    except jinja2.TemplateSyntaxError as error:  # its message can quote the data
        advice = "Put text that only looks like jinja between {% raw %} and {% endraw %}."
        raise refusal(error.lineno, f"this is not valid jinja. {advice}") from None
    except (RecursionError, SyntaxError, ValueError):
        raise InputError(f"{WHAT} has jinja that is too deeply nested, too long or malformed to compile.") from None


def _check_tokens(sandbox: jinja2.Environment, source: str) -> None:
    """Limit the tokens before the parser converts them, which is slow for a long number."""
    for count, (line, kind, text) in enumerate(sandbox.lex(source), 1):
        if count > MAX_TOKENS:
            raise InputError(f"{WHAT} has more than the limit of {MAX_TOKENS:,} jinja tokens.")
        if kind in ("integer", "float", "name") and len(text) > MAX_WORD:
            raise refusal(line, f"the template has a number or name longer than the limit of {MAX_WORD} characters.")
        if kind == "string" and len(text) > MAX_VALUE + len("''"):
            raise refusal(line, f"the template has a string longer than the limit of {MAX_VALUE} characters.")


def _located(piece: nodes.Expr) -> nodes.Expr:
    where = [nodes.Const(piece.lineno), nodes.Const(isinstance(piece, nodes.TemplateData))]
    return nodes.Filter(piece, "located", where, [], None, None, lineno=piece.lineno)


def _check(node: nodes.Node, depth: int, line: int) -> None:
    line = node.lineno or line
    if depth > MAX_DEPTH:
        raise refusal(line, f"the template is nested deeper than the limit of {MAX_DEPTH} levels.")
    if construct := _unsupported(node):
        raise refusal(line, f"the template uses {construct}, which is not supported.")
    for child in node.iter_child_nodes():
        _check(child, depth + 1, line)


def _unsupported(node: nodes.Node) -> str:
    kind = type(node).__name__
    if type(node) not in _ALLOWED:
        return f"`{getattr(node, 'operator', None) or _WRITTEN_AS.get(kind, kind.lower())}`"
    if isinstance(node, nodes.Filter) and node.name not in _FILTERS:
        return f"the filter {name_of(node.name, 'on this line')}"
    if isinstance(node, nodes.Test) and node.name not in _TESTS:
        return f"the test {name_of(node.name, 'on this line')}"
    if isinstance(node, nodes.Call) and getattr(node.node, "attr", None) not in _METHODS:
        called = getattr(node.node, "attr", None) or getattr(node.node, "name", "")
        return f"a call of {name_of(called or '', 'a function')}"
    return "`*` arguments" if getattr(node, "dyn_args", None) or getattr(node, "dyn_kwargs", None) else ""


class _Refused(jinja2.TemplateRuntimeError):
    """An error whose message Hostward wrote, and which is therefore safe to show."""


class _Undefined(jinja2.StrictUndefined):
    __slots__ = ()
    __repr__ = jinja2.StrictUndefined.__str__  # a list shows its items by this

    def __init__(self, hint: str | None = None, obj: Any = None, name: str | None = None, exc: Any = None) -> None:
        what = name_of(name, "a variable") if isinstance(name, str) else "a value"
        super().__init__(f"the template uses {what}, which is not defined. {SUMMARY}.", exc=_Refused)


class _Sandbox(SandboxedEnvironment):
    def is_safe_attribute(self, obj: Any, attr: str, value: Any) -> bool:
        return isinstance(obj, str) and attr in _METHODS


class _Bounding(NodeTransformer):
    """Passes the result of everything that can make a value longer through `_bounded`."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, _GROWING):
            return nodes.Filter(node, "bounded", [], [], None, None, lineno=node.lineno)
        return node


@jinja2.pass_context  # this keeps jinja from working expressions out while it compiles
def _bounded(_context: object, value: object) -> object:
    if not isinstance(value, jinja2.Undefined) and len(str(value)) > MAX_VALUE:
        raise _Refused(f"the template makes a value longer than the limit of {MAX_VALUE} characters.")
    return value
