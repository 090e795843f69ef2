"""Which clusters and machines a hub serves, when several hubs share a store. Hosts are every hub's.

The one job on hosts that differs from hub to hub, the agents' upgrade, has an owner: see `features/agents/owner.py`.
"""

import hashlib
from dataclasses import dataclass

from hostward.api.cluster_api import WATCH_FILTER_LABEL
from hostward.api.meta import Resource


@dataclass(frozen=True)
class Scope:
    namespace: str = ""
    watch_filter: str = ""

    def covers_team(self, namespace: str) -> bool:
        return self.namespace in ("", namespace)

    def covers(self, obj: Resource) -> bool:
        wanted = self.watch_filter in ("", obj.metadata.labels.get(WATCH_FILTER_LABEL))
        return wanted and self.covers_team(obj.namespace)

    @property
    def lease(self) -> str:
        """Hubs of different scopes must each lead, or only one scope would be served."""
        if self == Scope():
            return "hub-leader"
        return f"hub-leader-{hashlib.sha256(f'{self.namespace}/{self.watch_filter}'.encode()).hexdigest()[:10]}"
