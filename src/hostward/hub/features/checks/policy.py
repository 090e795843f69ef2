"""How cluster checks are restored. `status` does not show them, because each check's command reports its result."""

from hostward.api.checks import ClusterCheck
from hostward.hub.backup.policy import RestorePolicy
from hostward.hub.policies import KindPolicy

# A check touches only its own pods, and a held check would never remove those.
POLICIES = (KindPolicy(ClusterCheck, RestorePolicy(never_held=lambda check: True)),)
