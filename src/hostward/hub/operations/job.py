"""What is particular to one sort of operation: its tasks, its drain, and how its result is verified.

A new sort of operation subclasses `Job`, and adds a member to `JobType`.
"""

from abc import ABC, abstractmethod
from datetime import timedelta

from hostward.api.checks import ClusterCheck
from hostward.api.core import Node
from hostward.api.maintenances import NodeMaintenance
from hostward.api.operations import Progress
from hostward.api.tasks import HostTask


class Job(ABC):
    """One job for one node. Every method is pure, and names are derived, so that nothing is created twice."""

    @abstractmethod
    def task(self, progress: Progress) -> HostTask | None:
        """Give the task that the state Preparing, Running or RollingBack waits for."""

    @abstractmethod
    def verify(self, progress: Progress, node: Node | None) -> str:
        """Say what the node has yet to show of the job's result, as a phrase that follows its name."""

    def drain(self, found: NodeMaintenance | None) -> NodeMaintenance | None:
        """Give the maintenance to keep while the node is out of service. None if the requester is the maintenance."""
        return None

    def check(self, progress: Progress) -> ClusterCheck | None:
        """Give the check that the state Checking, Verifying or Recovering waits for."""
        return None

    @property
    def timeout(self) -> str | None:
        """The duration from the creation of the task to a healthy node, after which the operation fails."""
        return None

    def settle_time(self, progress: Progress) -> timedelta:
        """Give how long the node must stay healthy before it is returned to service."""
        return timedelta()

    def can_roll_back(self, progress: Progress) -> bool:
        """Whether `task` has one for the state RollingBack."""
        return False

    def was_declined(self, task: HostTask) -> bool:
        """Whether a failed task has changed nothing on its host, so that the operation may simply be tried later."""
        return False

    def is_done_without_task(self, progress: Progress, node: Node | None) -> bool:
        """Whether the node shows that the job is done, whatever its task reports."""
        return False

    def proves_kubelet_alive(self, progress: Progress) -> bool:
        """Whether passing `verify` shows that the kubelet has reported since the task, as a new boot id does."""
        return False

    @property
    def returns_failed_node(self) -> bool:
        """Whether a node whose task failed is uncordoned once it is healthy. If not, a person has to end the job."""
        return True
