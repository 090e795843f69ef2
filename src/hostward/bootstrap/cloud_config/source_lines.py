"""Maps each line of a template's output back to the template's line, so that an error points into the user's file."""

from bisect import bisect_right
from typing import NamedTuple


class Origin(NamedTuple):
    """The template line at which a piece of output begins."""

    line: int
    is_literal: bool
    """Each line of literal text has its own template line. All lines of an expression's value share one."""


class SourceLines:
    """The map from output lines to template lines. A line belongs to the piece with its first non-blank character."""

    def __init__(self) -> None:
        self.origin = Origin(1, True)
        """The origin of the piece that is added next."""
        self._starts = [1]
        self._origins = [self.origin]
        self._line = 1
        self._is_blank = True

    def add(self, piece: str) -> None:
        """Record the next piece of output, which came from `origin`."""
        line, is_literal = self.origin
        skipped = 0 if self._is_blank else 1
        if self._is_blank or "\n" in piece:
            self._starts.append(self._line + skipped)
            self._origins.append(Origin(line + skipped * is_literal, is_literal))
        self._line += piece.count("\n")
        self._is_blank = (self._is_blank or "\n" in piece) and not piece.rpartition("\n")[2].strip()

    def line_of(self, line: int) -> int:
        """Return the template line for a line of the output."""
        index = bisect_right(self._starts, line) - 1
        origin = self._origins[index]
        return origin.line + (line - self._starts[index]) * origin.is_literal
