"""This feature has no kinds of its own, and so no policies."""

POLICIES = ()
