"""Runs the controllers of one replica: some all the time, and the others only while the replica leads."""

import logging
from collections.abc import Callable

from hostward.base.supervise import Job, until_first
from hostward.kube.controller import Controller
from hostward.kube.lease import Election, LeadershipLost

log = logging.getLogger(__name__)


class ControllerManager:
    """Holds controllers and other long jobs, and starts each when this replica may run it."""

    def __init__(self, election: Election) -> None:
        self.controllers: list[Controller] = []
        """Every controller, for the metrics."""
        self._election = election
        self._leader_jobs: list[Callable[[], Job]] = []
        self._replica_jobs: list[Callable[[], Job]] = []

    def add_controller(self, controller: Controller, *, on_every_replica: bool = False) -> None:
        """Run a controller while this replica leads, or all the time."""
        self.controllers.append(controller)
        self.add_job(controller.run, on_every_replica=on_every_replica)

    def add_job(self, job: Callable[[], Job], *, on_every_replica: bool = False) -> None:
        """Run a job until it is cancelled. A leader's job is started anew for each term."""
        (self._replica_jobs if on_every_replica else self._leader_jobs).append(job)

    async def run(self, *, is_dead: Callable[[str], bool], after_term: Callable[[], Job]) -> None:
        """Run until cancelled. Losing the lease stops the leader's jobs at once, and the others go on.

        `is_dead` names the holders of the lease that need not be waited out. `after_term` releases what the leader's
        jobs have shared, once they have all stopped.
        """
        await until_first(self._lead(is_dead, after_term), *(job() for job in self._replica_jobs))

    async def _lead(self, is_dead: Callable[[str], bool], after_term: Callable[[], Job]) -> None:
        async def term() -> None:
            try:
                await until_first(*(job() for job in self._leader_jobs))
            finally:
                await after_term()

        while True:
            try:
                await self._election.lead(term, is_dead=is_dead)
            except LeadershipLost as lost:
                log.warning("%s", lost)
