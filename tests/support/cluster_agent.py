"""Runs the real cluster agent, with the rights of its manifest, against the store's own API server."""

import asyncio
import contextlib
import dataclasses
import json

import msgspec
import yaml

from hostward.api.clusters import HostwardCluster
from hostward.api.core import Namespace
from hostward.api.meta import Key, Kind, ObjectMeta
from hostward.api.names import CLUSTER_AGENT
from hostward.base.supervise import cancel, for_each_concurrently
from hostward.cluster.agent import main
from hostward.cluster.capabilities import CAPABILITIES
from hostward.cluster.topology.items import SOURCES
from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.kube.errors import AlreadyExists
from hostward.wire.token import parse_token
from tests.support.tcp_relay import TcpRelay
from tests.support.waiting import eventually

KINDS = {source.kind.name: source.kind for source in SOURCES}


def kind_of(document):
    group, _, version = document["apiVersion"].rpartition("/")
    name = document["kind"]
    return KINDS.get(name) or Kind(group, version, name, f"{name.lower()}s", "namespace" in document["metadata"])


class Agent:
    """A cluster agent in the test's process, which reaches the hub through a relay."""

    def __init__(self, site, cable, cluster, client=None, admin_kubeconfig=None):
        self.site, self.cable, self.cluster = site, cable, cluster
        self.client, self._admin_kubeconfig = client or site.client, admin_kubeconfig
        self.secret = Key(site.team, f"agent-{site.team}-{cluster}")
        self.kubeconfig = site.hub.home / f"{self.secret.name}.kubeconfig"
        self._task = None

    async def apply_manifest(self):
        """Apply the agent's manifest without its Deployment and Service, under names that are unique to the test."""
        made = (await self.site.cli("capability", "manifest", "--cluster", self.cluster, "-o", "json")).json()
        token = parse_token(made["token"])
        self.token = dataclasses.replace(token, hub=msgspec.structs.replace(token.hub, link_port=self.cable.port))
        text = made["manifest"].replace(made["token"], self.token.encode())
        text = text.replace(CLUSTER_AGENT.namespace, self.secret.namespace).replace(
            CLUSTER_AGENT.name, self.secret.name
        )
        for document in yaml.safe_load_all(text):
            if document["kind"] not in ("Deployment", "Service"):
                await self.client.apply(document, kind_of(document))
        path = f"/api/v1/namespaces/{self.site.team}/serviceaccounts/{self.secret.name}/token"
        answer = json.loads(await self.client.request("POST", path, {"spec": {}}))
        self.kubeconfig.write_text(
            self.site.kubeconfig_with({"token": answer["status"]["token"]}, self._admin_kubeconfig)
        )
        await eventually(lambda: self.may("get", "secrets", name=self.secret.name, namespace=self.site.team))
        await eventually(lambda: self.may("watch", "nodes"))

    async def may(self, verb, resource, **more):
        spec = {"user": f"system:serviceaccount:{self.site.team}:{self.secret.name}"}
        spec["resourceAttributes"] = {"verb": verb, "resource": resource, **more}
        path = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        return json.loads(await self.client.request("POST", path, {"spec": spec}))["status"]["allowed"]

    def launch(self, capabilities=CAPABILITIES):
        options = main.Options(load_kubeconfig([self.kubeconfig]), self.secret, None, "127.0.0.1", 0, {})
        self._task = asyncio.create_task(main.serve(options, capabilities, asyncio.Event().wait))

    async def start(self, capabilities=CAPABILITIES):
        def instance(cluster):
            return cluster.status.link and cluster.status.link.instance

        before = instance(await self.site.get(HostwardCluster, self.cluster))
        self.launch(capabilities)
        await self.site.until(HostwardCluster, self.cluster, lambda now: instance(now) not in (None, before))
        return self

    async def stop(self):
        if self._task:
            assert not self._task.done(), self._task.exception()
            await cancel(self._task)
        self._task = None

    async def cli(self, verb, *words, **options):
        return await self.site.cli("capability", verb, *words, "--cluster", self.cluster, **options)

    async def collect(self, *words):
        done = await self.cli("install", "topology", "--set", f"namespaces={self.site.team}", *words)
        assert done.code == 0, done
        await eventually(self.live_graph)

    async def graph(self, *words):
        return (await self.site.cli("topology", "show", "--cluster", self.cluster, "-o", "json", *words)).json()

    async def live_graph(self):
        graph = await self.graph()
        return graph if graph["live"] else None

    async def names(self, kind):
        return {node["name"] for node in (await self.graph())["nodes"] if node["kind"] == kind}

    async def shows(self, kind, *names):
        async def check():
            assert await self.names(kind) == set(names)
            return True

        await eventually(check)


@contextlib.asynccontextmanager
async def agent_for(site, cluster="edge", hub=None, store=None):
    """Provide an agent that is set up and not yet started. With `store`, the cluster has its own API server."""
    with contextlib.suppress(AlreadyExists):
        await site.client.create(HostwardCluster(metadata=site.meta(cluster)))
    kubeconfig = (store or site.hub).kubeconfig
    async with TcpRelay((hub or site.hub).link_port) as cable, Client(load_kubeconfig([kubeconfig])) as client:
        if store:
            await client.create(Namespace(metadata=ObjectMeta(name=site.team)))
        agent = Agent(site, cable, cluster, client, kubeconfig)
        await agent.apply_manifest()
        try:
            yield agent
        finally:
            await agent.stop()


class Objects:
    """Creates workloads in one namespace of a store, where no controller or kubelet acts on them."""

    def __init__(self, client, namespace):
        self.client, self.namespace = client, namespace
        self._has_account = False

    async def put(self, kind, name, status=None, owner=None, labels=None, annotations=None, **fields):
        metadata = {"name": name, "labels": labels, "annotations": annotations, "ownerReferences": owner and [owner]}
        path = KINDS[kind].path(self.namespace)
        made = json.loads(await self.client.request("POST", path, {"metadata": metadata, **fields}))
        if status:
            await self.set_status(kind, name, status)
        reference = {"apiVersion": KINDS[kind].api_version, "kind": kind, "name": name}
        return reference | {"uid": made["metadata"]["uid"], "controller": True}

    async def set_status(self, kind, name, status):
        await self.patch(kind, f"{name}/status", {"status": status})

    async def patch(self, kind, name, changes):
        path = f"{KINDS[kind].path(self.namespace)}/{name}"
        await self.client.request("PATCH", path, changes, content_type="application/merge-patch+json")

    async def delete(self, kind, name):
        await self.client.request("DELETE", f"{KINDS[kind].path(self.namespace)}/{name}", {"gracePeriodSeconds": 0})

    async def workload(self, kind, name, replicas=1, ready=None, owner=None):
        labels = {"app": name}
        template = {"metadata": {"labels": labels}, "spec": {"containers": [{"name": "main", "image": "web:1"}]}}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        status = {"replicas": replicas, "readyReplicas": replicas if ready is None else ready}
        return await self.put(kind, name, status, owner, spec=spec)

    async def pod(self, name, node="", owner=None, ready=True, labels=None, container=None, **more):
        if not self._has_account:
            with contextlib.suppress(AlreadyExists):
                path = f"/api/v1/namespaces/{self.namespace}/serviceaccounts"
                await self.client.request("POST", path, {"metadata": {"name": "default"}})
            self._has_account = True
        spec = {"nodeName": node, "containers": [{"name": "main", "image": "web:1", **(container or {})}]}
        status = pod_status(ready) if ready is not None else None
        return await self.put("Pod", name, status, owner, labels, spec=spec | more.pop("spec", {}), **more)

    async def service(self, name, pods=(), **spec):
        """Create a Service and its EndpointSlice. `pods` holds the name and node of each ready endpoint."""
        await self.put("Service", name, spec={"ports": [{"port": 80}], **spec})
        endpoints = [
            {
                "addresses": [f"10.1.{n // 250}.{n % 250 + 1}"],
                "nodeName": node,
                "targetRef": {"kind": "Pod", "name": pod},
            }
            for n, (pod, node) in enumerate(pods)
        ]
        labels = {"kubernetes.io/service-name": name}
        await self.put("EndpointSlice", name, labels=labels, addressType="IPv4", endpoints=endpoints)


def pod_status(ready, message=""):
    state = {"running": {}} if ready else {"waiting": {"reason": "CrashLoopBackOff", "message": message}}
    container = {"name": "main", "ready": ready, "state": state, "restartCount": 0, "image": "web:1", "imageID": ""}
    conditions = [{"type": "Ready", "status": str(ready), "message": message}]
    return {"phase": "Running", "conditions": conditions, "containerStatuses": [container]}


async def create_web_shop(objects, near, far):
    """Create a web shop on two nodes, whose database runs only on `near`."""
    web = await objects.workload("ReplicaSet", "web-1", 3, owner=await objects.workload("Deployment", "web", 3))
    placed = [("web-1-a", near), ("web-1-b", far), ("web-1-c", far)]
    for name, node in placed:
        await objects.pod(name, node, web, labels={"app": "web"})
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    await objects.put("PersistentVolumeClaim", "data", {"phase": "Bound"}, spec=claim)
    volumes = {"volumes": [{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}]}
    await objects.pod("db-0", near, await objects.workload("StatefulSet", "db"), labels={"app": "db"}, spec=volumes)
    await objects.service("web", placed, type="NodePort")
    await objects.service("db", [("db-0", near)], clusterIP="None")
    await objects.put("Service", "pay", spec={"type": "ExternalName", "externalName": "pay.example.com"})
    await objects.put("Ingress", "admin", spec={"defaultBackend": {"service": {"name": "db", "port": {"number": 80}}}})
    for name, allowed in (("web", 1), ("db", 0)):
        status = {"disruptionsAllowed": allowed, "currentHealthy": 1, "desiredHealthy": 1, "expectedPods": 1}
        await objects.put("PodDisruptionBudget", name, status, spec={"selector": {"matchLabels": {"app": name}}})


async def create_apps(objects, count, nodes):
    """Create the Deployments app-00, app-01 and so on, each with a ready pod on each node."""

    async def make(name):
        owner = await objects.workload("Deployment", name, len(nodes))
        for number, node in enumerate(nodes):
            await objects.pod(f"{name}-{number}", node, owner)

    await for_each_concurrently(make, [f"app-{number:02}" for number in range(count)])
