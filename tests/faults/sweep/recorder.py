"""Records every change in a store, as plain JSON. It uses no informer, since informers are under test."""

import asyncio
import contextlib
import json

from hostward.api import crds
from hostward.api.core import Node, Secret
from hostward.base.supervise import until_first
from hostward.hub.workloads.pods import Pod
from hostward.kube.errors import NotFound

TEAM = "team"
KINDS = {cls.KIND.name: cls.KIND for cls in (*crds.KINDS, Node, Pod, Secret)}
MERGE = "application/merge-patch+json"


def key_of(obj):
    return obj["kind"], obj["metadata"].get("namespace", ""), obj["metadata"]["name"]


def path_of(kind, namespace, name):
    return f"{KINDS[kind].path(namespace)}/{name}"


def at(obj, path, default=None):
    """Return the value at a path with slashes, or `default` if there is none."""
    for part in path.split("/"):
        obj = obj.get(part) if isinstance(obj, dict) else None
    return default if obj is None else obj


class StoreRecorder:
    """Watches all kinds, and keeps the current objects and their history."""

    def __init__(self, client):
        self.client = client
        self.objects = {}
        self.begun = asyncio.Event()
        self._events = []

    async def run(self):
        """Watch until cancelled. The store must not yet have objects of these kinds."""
        places = [(kind, TEAM if kind.name == "Secret" else "") for kind in KINDS.values()]
        versions = [(await self.client.snapshot(*place)).version for place in places]
        self.begun.set()
        await until_first(*(self._follow(*place, version) for place, version in zip(places, versions, strict=True)))

    async def _follow(self, kind, namespace, version):
        while True:
            async for event in self.client.watch(kind, version, 3000, namespace):
                if event is None:
                    continue
                obj = json.loads(bytes(event.object))
                version = obj["metadata"]["resourceVersion"]
                if event.type != "BOOKMARK":
                    obj["metadata"].pop("managedFields", None)
                    self._events.append((event.type, obj))
                    self.objects[key_of(obj)] = obj
                if event.type == "DELETED":
                    del self.objects[key_of(obj)]

    def all(self, kind):
        return [obj for key, obj in self.objects.items() if key[0] == kind]

    def get(self, kind, name):
        return next((obj for obj in self.all(kind) if obj["metadata"]["name"] == name), None)

    def orphans(self):
        """List the objects that the garbage collector has yet to delete."""
        uids = {obj["metadata"]["uid"] for obj in self.objects.values()}

        def is_orphan(obj):
            owners = at(obj, "metadata/ownerReferences", ())
            return owners and all(owner["kind"] in KINDS and owner["uid"] not in uids for owner in owners)

        return [key for key, obj in self.objects.items() if is_orphan(obj)]

    def history(self):
        """Return all events in their true order, which the revisions of a single etcd give across kinds."""
        return sorted(self._events, key=lambda event: int(event[1]["metadata"]["resourceVersion"]))

    async def wipe(self):
        async def remove(obj):
            with contextlib.suppress(NotFound):
                path = path_of(*key_of(obj))
                if at(obj, "metadata/finalizers"):
                    await self.client.request("PATCH", path, {"metadata": {"finalizers": None}}, content_type=MERGE)
                await self.client.request("DELETE", path, {"gracePeriodSeconds": 0})

        while self.objects:
            await asyncio.gather(*map(remove, list(self.objects.values())))
            await asyncio.sleep(0.1)
        self._events.clear()
