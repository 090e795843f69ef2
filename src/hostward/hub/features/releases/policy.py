"""How releases are restored. A release starts no work, so it comes back as it was."""

from hostward.api.releases import KubernetesRelease
from hostward.hub.backup.policy import RESTORED_AS_IS
from hostward.hub.policies import KindPolicy

POLICIES = (KindPolicy(KubernetesRelease, RESTORED_AS_IS),)
