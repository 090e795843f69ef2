"""Says which clusters and machines a hub serves, when several hubs share a store.

Every hub serves all hosts. Only one of them runs the agents' upgrades: see `features/agents/owner.py`.
"""

import hashlib
from dataclasses import dataclass

from hostward.api.cluster_api import WATCH_FILTER_LABEL
from hostward.api.meta import Resource


@dataclass(frozen=True)
class Scope:
    """The values of `--namespace` and `--watch-filter`. An empty one covers everything."""

    namespace: str = ""
    watch_filter: str = ""

    def covers_team(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)

    def covers(self, obj: Resource) -> bool:
        wanted = self.watch_filter in ("", obj.metadata.labels.get(WATCH_FILTER_LABEL))
        return wanted and self.covers_team(obj.namespace)

    @property
    def lease(self) -> str:
        """The name of this scope's leader Lease. Each scope needs a leader, or only one scope would be served."""
        if self == Scope():
            return "hub-leader"
        return f"hub-leader-{hashlib.sha256(f'{self.namespace}/{self.watch_filter}'.encode()).hexdigest()[:10]}"
