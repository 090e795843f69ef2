"""Kubernetes label selectors: their model, their meaning and their text form."""

import re
from collections.abc import Iterable, Mapping
from typing import Annotated, Literal

from msgspec import Meta, field

from hostward.api.meta import Model
from hostward.api.schema import Rule
from hostward.base.errors import InputError

_WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_KEY = f"^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?{_WORD}$"
_VALUE = f"^({_WORD})?$"

LabelKey = Annotated[str, Meta(pattern=_KEY, max_length=317)]
LabelValue = Annotated[str, Meta(pattern=_VALUE, max_length=63)]
Labels = Annotated[
    dict[str, LabelValue],
    Meta(
        max_length=64,
        extra={"rules": (Rule(f"self.all(key, key.matches('{_KEY}'))", "a key is not a valid label name"),)},
    ),
]


class Requirement(Model):
    """One test of a label."""

    RULES = (
        Rule(
            "(self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)",
            "In and NotIn need values; Exists and DoesNotExist take none",
        ),
    )
    key: LabelKey
    """The label's name."""
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]
    """How the label relates to the values."""
    values: Annotated[tuple[LabelValue, ...], Meta(max_length=256)] = ()
    """The values, for In and NotIn."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        found = labels.get(self.key) in self.values if self.operator in ("In", "NotIn") else self.key in labels
        return found == (self.operator in ("In", "Exists"))

    def __str__(self) -> str:
        values = f"({','.join(self.values)})"
        forms = {"In": f"{self.key} in {values}", "NotIn": f"{self.key} notin {values}", "Exists": self.key}
        return forms.get(self.operator, f"!{self.key}")


class Selector(Model):
    """A label selector. An empty one selects everything."""

    match_labels: Labels = field(default_factory=dict)
    """Labels that must be there with these values."""
    match_expressions: Annotated[tuple[Requirement, ...], Meta(max_length=64)] = ()
    """Tests that must all pass."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(labels.get(key) == value for key, value in self.match_labels.items()) and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def __str__(self) -> str:
        pairs = [f"{key}={value}" for key, value in self.match_labels.items()]
        return ",".join([*pairs, *map(str, self.match_expressions)])


def parse_labels(pairs: Iterable[str]) -> dict[str, str]:
    labels: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"{pair!r} is not a label. Write it as key=value.")
        _check(key, [value])
        if labels.setdefault(key, value) != value:
            raise InputError(f"The label {key} is given twice, with different values.")
    return labels


def parse_selector(text: str) -> Selector:
    """Read kubectl's form: `site=leeds,tier!=db,rack in (4,5),gpu,!broken`."""
    labels: dict[str, str] = {}
    requirements = []
    if not text.strip():
        return Selector()
    for term in re.split(r",(?![^()]*\))", text):
        requirement = _parse_term(term.strip())
        _check(requirement.key, requirement.values)
        if requirement.operator == "In" and "=" in term and requirement.key not in labels:
            labels[requirement.key] = requirement.values[0]
        else:
            requirements.append(requirement)
    return Selector(match_labels=labels, match_expressions=tuple(requirements))


def _parse_term(term: str) -> Requirement:
    if found := re.fullmatch(r"(\S+)\s+(in|notin)\s*\((.*)\)", term):
        values = tuple(value.strip() for value in found[3].split(","))
        return Requirement(key=found[1], operator="In" if found[2] == "in" else "NotIn", values=values)
    if found := re.fullmatch(r"([^\s!=]+)\s*(!=|==?)\s*(\S*)", term):
        return Requirement(key=found[1], operator="NotIn" if found[2] == "!=" else "In", values=(found[3],))
    return Requirement(key=term.removeprefix("!").strip(), operator="DoesNotExist" if term[:1] == "!" else "Exists")


def _check(key: str, values: Iterable[str]) -> None:
    rule = "Use at most 63 letters, digits, '-', '_' and '.', with a letter or digit at each end."
    if len(key.rpartition("/")[0]) > 253 or not re.fullmatch(_KEY, key):
        raise InputError(f"{key!r} is not a valid label name. {rule}")
    for value in values:
        if not re.fullmatch(_VALUE, value):
            raise InputError(f"{value!r} is not a valid value for the label {key}. {rule}")
