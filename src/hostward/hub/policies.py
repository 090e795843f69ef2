"""Collects what each feature says about its kinds, for the engines that know no feature.

A feature's `policy.py` has a tuple `POLICIES`, with one `KindPolicy` for each of its kinds. The hub gets those from
the feature's `setup.py`. The CLI imports only the policy modules, so that its commands start quickly.
"""

import importlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from hostward.api import crds
from hostward.api.meta import Kind
from hostward.api.schema import OwnResource
from hostward.base.errors import HostwardError
from hostward.hub.backup.policy import RestorePolicy
from hostward.hub.diagnosis.fleet import CORE_KINDS, DiagnosisPolicy
from hostward.hub.diagnosis.queued_work import QueuedWork

T = TypeVar("T", bound=OwnResource)


@dataclass(frozen=True)
class KindPolicy(Generic[T]):
    """How a restore, `status`, `why` and the dashboard treat one kind. They call it by the kind's `NOUN`."""

    kind: type[T]
    restore: RestorePolicy[T]
    diagnosis: DiagnosisPolicy[T] | None = None
    """None for a kind that `status` and `why` never show."""
    queued_work: Callable[[Sequence[T]], Iterable[QueuedWork]] | None = None
    """Given the objects that an interrupted command has written, says what the hub will still do.

    None for a kind whose change is complete once it is stored. `follow_changes` suits most other kinds.
    """


class Policies:
    """The policies of all kinds."""

    def __init__(self) -> None:
        self.by_kind: dict[type[OwnResource], KindPolicy[Any]] = {}

    def add(self, *policies: KindPolicy[Any]) -> None:
        """Add policies. Each kind may have only one."""
        for policy in policies:
            if policy.kind in self.by_kind:
                raise HostwardError(f"Two features have a policy for the kind {policy.kind.KIND.name}.")
            self.by_kind[policy.kind] = policy

    def check_complete(self) -> None:
        """Raise if a kind has no policy, because a restore would then resume that kind's work with no hold."""
        missing = [kind.KIND.name for kind in crds.KINDS if kind not in self.by_kind]
        if missing:
            raise HostwardError(f"No feature's policy.py has a restore policy for: {', '.join(missing)}.")

    @property
    def restore(self) -> dict[Kind, RestorePolicy[Any]]:
        """What the backup engine needs."""
        return {kind.KIND: policy.restore for kind, policy in self.by_kind.items()}

    @property
    def diagnosis(self) -> dict[type[OwnResource], DiagnosisPolicy[Any]]:
        """What the diagnosis engine needs. Hosts, machines and clusters come first, so `why` prefers them."""
        ordered = (self.by_kind[kind] for kind in (*CORE_KINDS, *crds.KINDS))
        return {policy.kind: policy.diagnosis for policy in ordered if policy.diagnosis}


def load_policies(features: Iterable[str]) -> Policies:
    """Import the policy module of each feature, and no other part of the feature."""
    policies = Policies()
    for name in features:
        policies.add(*importlib.import_module(f"hostward.hub.features.{name}.policy").POLICIES)
    policies.check_complete()
    return policies
