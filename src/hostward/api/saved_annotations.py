"""Which annotations outlive `kubectl replace`.

A replace drops every annotation that the manifest lacks, and keeps the status. Another tool's restore does the
opposite. So the hub keeps its annotations in both places, and marks the object with `SAVED`. An object that has the
copy and lacks the mark has been replaced, and is read as if it still had the annotations.
"""

from collections.abc import Mapping

SAVED = "hostward.dev/saved"
"""Annotation: the object's other annotations are complete, and `status.savedAnnotations` is only a copy of them."""

_PREFIX = "hostward.dev/"
_NOT_SAVED = frozenset(
    {
        SAVED,
        # A person's requests, which a manifest may declare and take back.
        *(_PREFIX + name for name in ("paused", "force-delete", "allow-outage", "allow-deletion")),
        *(_PREFIX + name for name in ("release", "refresh", "mac")),
        # Reported again at the next poll.
        _PREFIX + "agent-status",
    }
)


def worth_saving(annotations: Mapping[str, str]) -> dict[str, str]:
    """Pick the annotations that hold state. A new annotation of Hostward's is among them unless it is listed above."""
    return {name: value for name, value in annotations.items() if name.startswith(_PREFIX) and name not in _NOT_SAVED}


def marked_as_saved(annotations: Mapping[str, str]) -> dict[str, str]:
    """Give the annotations to patch in so as to set the mark. Any that a replace has dropped come back with it."""
    return {} if SAVED in annotations else worth_saving(annotations) | {SAVED: "true"}
