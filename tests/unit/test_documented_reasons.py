"""Conditions' types and reasons are public, so docs/conditions.md and the source must name the same ones.

The source is parsed, never run. Only the two sets of words are compared. So this does not see a reason that is under
the wrong kind, type or status, or one that is dropped or swapped in one place while another still gives it. Nor does
it see a new reason that reaches a condition by a way that is not in `REASON_AT`.
"""

import ast
import functools
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from hostward.api.holds import HoldReason
from hostward.api.network_policy import PolicyReason
from hostward.api.tasks import TaskPhase

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/conditions.md"
SOURCES = ("api", "wire", "hub/owners.py", "hub/workloads", "hub/features", "cluster/agent", "cluster/*/capability.py")
SOURCES += ("agent/access", "agent/programs.py")

# For each call that carries one, the place of that argument. It may also be given by keyword.
TYPE_AT = {"condition": 0, "Word": 0, "_warning": 0}
REASON_AT = {"condition": 2, "Word": 2, "Decision": 1, "Verdict": 1, "Standing": 1, "Reach": 1, "Refused": 1}
REASON_AT |= dict.fromkeys(["Why", "Blocked", "OutOfReach", "_NoDesk", "Trouble", "Problem", "stop", "Finding"], 0)
REASON_AT |= {"_warning": 0, "run": 99}  # a warning's type is its reason; `run` takes one only by keyword

NEVER_SAVED = {"NodeStays", "NeverInstalled", "NeverStarted"}
"""Of decisions after which the machine goes at once."""

Known = dict[str, set[str]]


@functools.cache
def modules() -> list[ast.Module]:
    places = [place for pattern in SOURCES for place in (ROOT / "src/hostward").glob(pattern)]
    paths = [path for place in places for path in (place.rglob("*.py") if place.is_dir() else [place])]
    return [ast.parse(path.read_text()) for path in paths]


def name_of(node: ast.AST) -> str:
    return getattr(node, "id", None) or getattr(node, "attr", "")


def words_in(node: ast.AST, known: Known) -> set[str]:
    """Its string literals that are one word with a capital, and those that its names are known to stand for."""
    if isinstance(node, ast.Constant):
        return set(re.findall(r"^[A-Z][a-z][A-Za-z]*$", node.value)) if isinstance(node.value, str) else set()
    if isinstance(node, ast.JoinedStr):
        return set()
    if isinstance(node, ast.Attribute) and (node.attr == "reason" or name_of(node.value)[:1].isupper()):
        return set()  # one that is passed on is found where it is made, and enums are added whole
    return set(known.get(name_of(node), ())).union(*(words_in(each, known) for each in ast.iter_child_nodes(node)))


def assigned(nodes: Iterable[ast.AST], known: Known) -> Known:
    """By name, the words that are assigned to it, or used as its keys."""
    found: Known = {}
    for node in (each for each in nodes if isinstance(each, ast.Assign)):
        pairs = [(node.targets[0], node.value)]
        if isinstance(node.targets[0], ast.Tuple) and isinstance(node.value, ast.Tuple):
            pairs = list(zip(node.targets[0].elts, node.value.elts, strict=False))
        for target, value in pairs:
            place, words = (target.value, target.slice) if isinstance(target, ast.Subscript) else (target, value)
            for name in (each.id for each in ast.walk(place) if isinstance(each, ast.Name)):
                found.setdefault(name, set()).update(words_in(words, known))
    return found


@functools.cache
def calls() -> list[tuple[ast.Call, Known]]:
    """Each with what its module's variables, and every module's constants, may be."""
    tops = assigned((node for module in modules() for node in module.body), {})
    constants, found = {name: words for name, words in tops.items() if name.isupper()}, []
    for module in modules():
        nodes = list(ast.walk(module))
        variables = {name: words for name, words in assigned(nodes, constants).items() if name.islower()}
        known = constants | variables
        found += [(node, known) for node in nodes if isinstance(node, ast.Call)]
    return found


def given(keyword: str, places: dict[str, int]) -> set[str]:
    found = set()
    for call, known in calls():
        if (at := places.get(name_of(call.func))) is not None:
            for argument in (*call.args[at : at + 1], *(each.value for each in call.keywords if each.arg == keyword)):
                found |= words_in(argument, known)
    return found


def reasons_in_source() -> set[str]:
    phases = set(TaskPhase) - {TaskPhase.PENDING}  # a task that has not begun is Blocked, or has no condition
    failures = {f"Install{phase}" for phase in phases - {TaskPhase.RUNNING, TaskPhase.SUCCEEDED}}
    return given("reason", REASON_AT) | {each.value for each in (*HoldReason, *PolicyReason, *phases)} | failures


def column(text: str, heading: str) -> set[str]:
    """The words in code that are in that column of any table."""
    found = set()
    for table in re.findall(r"(?:^\|.*\n)+", text, re.M):
        head, *rows = (line.split("|") for line in table.splitlines())
        for at in (at for at, cell in enumerate(head) if heading in cell.lower()):
            found |= {word for row in rows for word in re.findall(r"`([A-Z]\w+)`", row[at])}
    return found


def linked_sections() -> Iterator[str]:
    for name, anchor in re.findall(r"\]\(([\w-]+\.md)#([\w-]+)\)", PAGE.read_text()):
        for section in re.split(r"^#+ ", (PAGE.parent / name).read_text(), flags=re.M):
            if re.sub(r"[^-\w ]", "", section.partition("\n")[0].lower()).replace(" ", "-") == anchor:
                yield section


def documented_reasons() -> set[str]:
    """On the page, or in a table that it links to."""
    names_a_type = re.compile(r"(?:[Tt]hat|those|the reason) of `\w+`")
    texts = (names_a_type.sub("", text) for text in (PAGE.read_text(), *linked_sections()))
    return set().union(*(column(text, "reason") for text in texts))


def test_each_reason_in_the_source_is_documented():
    assert sorted(reasons_in_source() - NEVER_SAVED - documented_reasons()) == []


def test_each_documented_reason_is_in_the_source():
    assert sorted(documented_reasons() - reasons_in_source()) == []


def test_the_page_has_just_the_types_that_the_source_has():
    assert column(PAGE.read_text(), "type") == given("type", TYPE_AT)


def test_what_is_left_out_is_still_in_the_source_and_on_no_page():
    assert reasons_in_source() - documented_reasons() >= NEVER_SAVED
