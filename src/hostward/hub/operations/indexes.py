"""The look-ups of NodeOperations that more than one feature makes. `features/operations` registers them."""

from hostward.api.machines import HostwardMachine
from hostward.api.meta import Key
from hostward.api.names import id_of
from hostward.api.operations import ACTIVE, NodeOperation, OperationState
from hostward.hub.runtime.caches import Caches
from hostward.kube.cache import Index


def is_under_way(operation: NodeOperation) -> bool:
    """Whether the operation has a task or a disruption that has yet to end."""
    return operation.progress.state in ACTIVE or operation.progress.state is OperationState.PREPARING


def _machine_of(operation: NodeOperation) -> list[Key]:
    return [Key(operation.namespace, operation.spec.machine)] if is_under_way(operation) else []


OPERATIONS_BY_RUN = Index(NodeOperation, lambda operation: [Key(operation.namespace, operation.spec.run)])
UNDER_WAY_BY_MACHINE = Index(NodeOperation, _machine_of)


def operations_on(caches: Caches, machine: HostwardMachine) -> list[NodeOperation]:
    """List the operations that are under way on a machine's node."""
    found = caches.of(NodeOperation).lookup(UNDER_WAY_BY_MACHINE, machine.key)
    return [operation for operation in found if operation.spec.machine_id == id_of(machine)]
