"""Builds the manifest of a small web shop for the demo. Its database has one replica, on a single node."""

from typing import Any

import yaml

from hostward.lab import images

NAMESPACE = "shop"


def manifest(database_node: str) -> str:
    spread = {"maxSkew": 1, "topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "web"}}
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    rule = {"host": "shop.example.com", "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}
    documents = [
        {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": NAMESPACE}},
        _object("networking.k8s.io/v1", "Ingress", "shop", rules=[rule]),
        *_workload("Deployment", "web", 3, topologySpreadConstraints=[spread]),
        *_workload("StatefulSet", "db", 1, nodeSelector={"kubernetes.io/hostname": database_node}),
        _object("policy/v1", "PodDisruptionBudget", "db", minAvailable=1, selector={"matchLabels": {"app": "db"}}),
    ]
    return "---\n".join(map(yaml.safe_dump, documents))


def _workload(kind: str, name: str, replicas: int, **placing: object) -> list[dict[str, Any]]:
    containers = [{"name": name, "image": images.BUSYBOX, "command": ["/pause"]}]
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers, **placing}}
    return [
        _object("apps/v1", kind, name, replicas=replicas, selector={"matchLabels": {"app": name}}, template=template),
        _object("v1", "Service", name, selector={"app": name}, ports=[{"port": 80}]),
    ]


def _object(version: str, kind: str, name: str, **spec: object) -> dict[str, Any]:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": NAMESPACE}, "spec": spec}
