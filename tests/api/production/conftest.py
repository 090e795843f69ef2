"""Fixtures for the tests of a production install: a cluster and a hub."""

import pytest

from tests.support.chart import CHART
from tests.support.helm_cluster import SYSTEM, VALUES, Cluster
from tests.support.store import start_store


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    home = tmp_path_factory.mktemp("cluster")
    with start_store(home / "store") as store:
        made = Cluster(home, store.kubeconfig)
        labels = {f"pod-security.kubernetes.io/{mode}": "restricted" for mode in ("enforce", "warn")}
        namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": SYSTEM[1], "labels": labels}}
        made.kubectl("create", "-f", "-", given=[namespace])
        made.put_ca("company-ca", made.ca)
        made.helm("install", "hostward", CHART, *SYSTEM, values=VALUES)
        yield made


@pytest.fixture(scope="package")
def hub(cluster):
    with cluster.replica(cluster.home / "hostward-hub-0") as first:
        yield first.start()
        assert "forbidden" not in first.log.lower()
        assert "Traceback" not in first.log
