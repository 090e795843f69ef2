"""Decides which pods get how much notice, and which must leave, by the rules of `kubectl drain`. Pure."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta

from hostward.api.maintenance_reasons import BlockerReason
from hostward.api.maintenances import NOTICE_PERIOD, Blocker, NodeMaintenanceSpec
from hostward.base.clock import parse_duration
from hostward.base.errors import InputError
from hostward.base.text import shortened
from hostward.hub.workloads.pods import Budget, Pod

USUAL_NOTICE = timedelta(seconds=30)


def notice_period(spec: NodeMaintenanceSpec, pods: Sequence[Pod]) -> tuple[timedelta, Pod | None]:
    """Give the notice period for the pods that still run, and the pod that asked for that, if one did."""
    running = [pod for pod in pods if not pod.is_over]
    usual = USUAL_NOTICE if running else timedelta()
    least = usual if spec.notice_period is None else parse_duration(spec.notice_period)
    longest_asker = max(running, key=_asked, default=None)
    granted = min(_asked(longest_asker), parse_duration(spec.max_notice_period)) if longest_asker else least
    return (granted, longest_asker) if granted > least else (least, None)


def must_leave(pod: Pod, newest: datetime | None, silent_at: datetime | None) -> bool:
    """Whether a pod has to leave. One created after `newest` came in spite of the cordon, and would come again.

    `silent_at` is the time now, if the kubelet has fallen silent: it will never confirm that a pod has stopped.
    """
    made, due = pod.metadata.creation_timestamp, pod.metadata.deletion_timestamp
    if pod.stays:
        return False
    if made and newest and made > newest:
        return False
    return not (due and silent_at and due <= silent_at)


def lacking_consent(pod: Pod, spec: NodeMaintenanceSpec) -> Blocker | None:
    """Say why a pod may not be evicted without a further flag, if so."""
    if pod.is_over:
        return None
    if not (pod.controller_kind or spec.evict_unmanaged_pods):
        message = "No controller would make it again. To evict it all the same: --evict-unmanaged-pods"
        return Blocker(pod=str(pod.key), reason=BlockerReason.UNMANAGED, message=message)
    if pod.has_empty_dir and not spec.delete_empty_dir_data:
        message = "Its emptyDir data would be lost. To evict it all the same: --delete-emptydir-data"
        return Blocker(pod=str(pod.key), reason=BlockerReason.EMPTY_DIR, message=message)
    return None


def refused(pod: Pod, answer: str, budgets: Iterable[Budget]) -> Blocker:
    """Explain why the server would not evict a pod. Its own answer does not name the budget."""
    covering = [budget for budget in budgets if budget.covers(pod)]
    if not covering or "disruption" not in answer.lower():
        return Blocker(pod=str(pod.key), reason=BlockerReason.REFUSED, message=shortened(answer, 300))
    first, names = covering[0], tuple(budget.name for budget in covering[:5])
    counts = f"it needs {first.status.desired_healthy} healthy pods, and has {first.status.current_healthy}"
    message = f"The disruption budget {first.key} allows no disruption: {counts}."
    if covering[1:]:
        message = f"Kubernetes evicts no pod that has several disruption budgets: {', '.join(names)}."
    return Blocker(pod=str(pod.key), reason=BlockerReason.DISRUPTION_BUDGET, budgets=names, message=message)


def terminating(pod: Pod) -> Blocker:
    """Describe a pod that has been evicted, and has not stopped yet."""
    finalizers = f" It has the finalizers {', '.join(pod.metadata.finalizers[:3])}." if pod.metadata.finalizers else ""
    return Blocker(
        pod=str(pod.key),
        reason=BlockerReason.TERMINATING,
        message=f"It was told to stop, and is still there.{finalizers}",
    )


def _asked(pod: Pod) -> timedelta:
    """A value that is no duration asks for the most: too short a notice could lose the pod's work."""
    try:
        return parse_duration(pod.metadata.annotations.get(NOTICE_PERIOD, "").lower() or "0")  # no pod means months
    except InputError:
        return timedelta.max
