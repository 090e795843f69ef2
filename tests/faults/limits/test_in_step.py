"""Checks that docs/reference/limits.md and the cases of test_edges.py cover the same figures."""

import re
from pathlib import Path

import pytest

from tests.faults.limits.table import CASES, NOT_TRIED

TEXT = (Path(__file__).parents[3] / "docs/reference/limits.md").read_text().partition("\n## Times\n")[0]
ROWS = {what: limit for what, limit in re.findall(r"^\| (.+?) \| (.+) \|$", TEXT, re.MULTILINE) if what != "What"}
CLAIMS = {(case.row, figure) for case in CASES for figure in (case.figure, *case.also)} | NOT_TRIED.keys()


def pattern_of(figure):
    return rf"(?<![\d,]){re.escape(figure)}(?!,?\d| [KMG]iB)"


@pytest.mark.parametrize("what", ROWS)
def test_each_figure_of_a_row_has_a_case_or_a_reason_for_having_none(what):
    figures = [figure for row, figure in CLAIMS if what.startswith(row)]
    assert figures
    assert not re.search(r"\d", re.sub("|".join(map(pattern_of, figures)), "", ROWS[what]))


def test_each_case_names_one_row_and_a_figure_of_it():
    for row, figure in CLAIMS:
        found = [limit for what, limit in ROWS.items() if what.startswith(row)]
        assert len(found) == 1, row
        assert re.search(pattern_of(figure), found[0]), (row, figure)
