"""Serves the health port: /healthz, /readyz and /metrics."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, Gauge, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from hostward import __version__
from hostward.hub.gateway.isolation import Isolation
from hostward.hub.monitoring.fleet_metrics import fleet_metrics
from hostward.hub.runtime.caches import Caches
from hostward.install.store import EmbeddedStore, disk_space
from hostward.kube.controller import Controller


@dataclass(frozen=True, eq=False)
class MetricsCollector(Collector):
    """Collects a running replica's metrics, and knows whether the replica is ready."""

    caches: Caches
    controllers: Sequence[Controller]
    refusals: Mapping[str, int]
    feature_metrics: Sequence[Callable[[], Iterable[Metric]]]
    connections: Callable[[], int]
    cluster_connections: Callable[[], int]
    leading: Callable[[], bool]
    isolation: Isolation
    write_failure: Callable[[], str]
    store: EmbeddedStore | None

    def problem(self) -> str:
        """Say why this replica is not ready, with the root cause first. Ready means that it can read and write."""
        if self.store and (problem := self.store.problem()):
            return problem
        if self.isolation.problem:
            return self.isolation.problem
        if error := next(filter(None, (informer.error for informer in self.caches.informers)), ""):
            return error
        if failure := self.write_failure():
            advice = self.store.advice() if self.store else "Check its API server, its etcd and the hub's rights."
            return f"The hub cannot write to its store: {failure.rstrip('.')}. {advice}"
        return ""

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily("hostward_leader", "Whether this replica runs the controllers.", int(self.leading()))
        yield GaugeMetricFamily("hostward_agents", "Hosts' agents connected to this replica.", self.connections())
        yield GaugeMetricFamily(
            "hostward_cluster_agents", "Cluster agents connected to it.", self.cluster_connections()
        )
        yield InfoMetricFamily("hostward_build", "The version of this replica.", {"version": __version__})
        if self.store:
            yield from _store_metrics(self.store)
        yield from fleet_metrics(self.caches)
        refusals = CounterMetricFamily("hostward_refusals", "Connections refused.", labels=["reason"])
        for reason, count in self.refusals.items():
            refusals.add_metric([reason], count)
        for collect in self.feature_metrics:
            yield from collect()
        passes = CounterMetricFamily("hostward_reconciles", "Passes of each controller.", labels=["controller"])
        failures = CounterMetricFamily("hostward_reconcile_failures", "Passes that failed.", labels=["controller"])
        depths = GaugeMetricFamily("hostward_queue_depth", "Keys that wait for a pass.", labels=["controller"])
        for controller in self.controllers:
            passes.add_metric([controller.name], controller.reconciles)
            failures.add_metric([controller.name], controller.failures)
            depths.add_metric([controller.name], controller.depth)
        yield from (refusals, passes, failures, depths)


def _store_metrics(store: EmbeddedStore) -> Iterator[Metric]:
    with contextlib.suppress(OSError):
        free = disk_space.free_bytes(store.folder.path)
        yield GaugeMetricFamily("hostward_data_free_bytes", "Free space under the embedded store.", free)
    if usage := store.usage:
        yield GaugeMetricFamily("hostward_store_size_bytes", "The size of the embedded etcd's database.", usage.size)
        yield GaugeMetricFamily("hostward_store_quota_bytes", "The size at which it refuses writes.", usage.quota)


class HealthPort:
    """Answers the health port's routes.

    The port is open from the first moment, so that a slow start is seen as "not ready" and not as "dead".
    """

    def __init__(self) -> None:
        self._collector: MetricsCollector | None = None
        self._metrics = CollectorRegistry()
        self._page = b""
        self._rendered_at = 0.0
        self._not_before = 0.0
        self._rendering = asyncio.Lock()
        ProcessCollector(registry=self._metrics)
        ready = Gauge("hostward_ready", "Whether /readyz says yes.", registry=self._metrics)
        ready.set_function(lambda: not self._problem())

    def started(self, collector: MetricsCollector) -> None:
        """Report on the replica from now on. Until this is called, it is not ready."""
        self._collector = collector
        self._metrics.register(collector)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._alive),
            web.get("/readyz", self._ready),
            web.get("/metrics", self._serve_metrics),
        ]

    async def _alive(self, _: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    def _problem(self) -> str:
        return self._collector.problem() if self._collector else "starting"

    async def _ready(self, _: web.Request) -> web.Response:
        problem = self._problem()
        return web.Response(status=503 if problem else 200, text=f"{problem or 'ok'}\n")

    async def _serve_metrics(self, _: web.Request) -> web.Response:
        """Serve /metrics.

        Rendering reads every host. So concurrent requests share one rendering, and renderings take at most a quarter
        of the hub's time.
        """
        asked_at = time.monotonic()
        async with self._rendering:
            if self._rendered_at <= asked_at:
                await asyncio.sleep(self._not_before - time.monotonic())
                self._rendered_at = time.monotonic()
                self._page = generate_latest(self._metrics)
                self._not_before = self._rendered_at + 4 * (time.monotonic() - self._rendered_at)
        return web.Response(body=self._page, headers={"Content-Type": CONTENT_TYPE_LATEST})
