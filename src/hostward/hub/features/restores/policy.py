"""How the records of an earlier restore are restored."""

from hostward.api.restores import RestoreHold, RestoreRun
from hostward.hub.backup.policy import RESTORED_AS_IS, RestorePolicy
from hostward.hub.policies import KindPolicy

POLICIES = (
    KindPolicy(RestoreHold, RESTORED_AS_IS),
    # A run describes how the old store was filled, and says nothing of the new store.
    KindPolicy(RestoreRun, RestorePolicy(never_held=lambda run: True, is_restored=lambda run, restore: False)),
)
