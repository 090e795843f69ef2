"""How NodeOperations and ClusterLocks are restored. Neither starts any work: a restore holds their requesters."""

from hostward.api.cluster_locks import ClusterLock
from hostward.api.operations import NodeOperation
from hostward.hub.backup.policy import RESTORED_AS_IS
from hostward.hub.policies import KindPolicy

POLICIES = (KindPolicy(NodeOperation, RESTORED_AS_IS), KindPolicy(ClusterLock, RESTORED_AS_IS))
