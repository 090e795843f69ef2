"""Whatever the store accepts, in any field of any kind, the models can read."""

import asyncio
import functools
import json
import os
import random

import aiohttp
import pytest

from hostward.api import crds
from hostward.api.meta import Kind
from hostward.kube.codec import decode_object
from tests.api.kube.parts import CRD
from tests.support import schema_values
from tests.support.waiting import eventually

SEED = int(os.environ.get("HOSTWARD_TEST_SEED", "20"))
GROUP = "schemas.test.hostward.dev"


def without_rules_between_fields(schema):
    """Random objects would seldom pass those. The store then accepts more than the real CRD does."""
    looser = dict(schema)
    if "properties" in schema:
        looser["properties"] = {name: without_rules_between_fields(it) for name, it in schema["properties"].items()}
    for inner in {"items", "additionalProperties"} & schema.keys():
        looser[inner] = without_rules_between_fields(schema[inner])
    if not schema.get("x-kubernetes-int-or-string"):
        looser.pop("x-kubernetes-validations", None)
    return looser


async def install_copy(client, model):
    """The copy has no status subresource, so that one request stores both spec and status."""
    kind = Kind(GROUP, "v1", model.KIND.name, model.KIND.plural, namespaced=False)
    schema = without_rules_between_fields(crds.definition(model)["spec"]["versions"][0]["schema"]["openAPIV3Schema"])
    version = {"name": "v1", "served": True, "storage": True, "schema": {"openAPIV3Schema": schema}}
    names = {"kind": kind.name, "plural": kind.plural}
    spec = {"group": GROUP, "scope": "Cluster", "names": names, "versions": [version]}
    await client.apply({"metadata": {"name": f"{kind.plural}.{GROUP}"}, "spec": spec}, CRD)
    parts = {name: part for name, part in schema["properties"].items() if name in ("spec", "status")}
    return kind, {"properties": parts}


async def store_edges(http, kind, schema):
    """Store each field's edge values in turn, all fields at once. A usual value replaces each that is refused."""
    chance, edges, accepted = random.Random(f"{SEED} {kind.name}"), {}, 0
    schema_values.build(schema, lambda path, leaf: edges.setdefault(path, schema_values.edges(leaf, chance)))
    for attempt in range(max(map(len, edges.values()))):
        trying = {path: values[attempt] for path, values in edges.items() if attempt < len(values)}

        def value(path, leaf, trying=trying):
            return trying[path] if path in trying else schema_values.usual(leaf, chance)

        head = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": f"attempt-{attempt}"}}
        while True:
            async with http.post(kind.path(), json=head | schema_values.build(schema, value)) as answer:
                said = await answer.json()
            if answer.status == 201:
                break
            causes = json.dumps(said["details"]["causes"])
            fields = {cause.get("field") for cause in said["details"]["causes"]}
            refused = [path for path in trying if path in fields or f"{path} " in causes or f'{path}\\"' in causes]
            assert refused, said
            for path in refused:
                del trying[path]
        accepted += len(trying)
    return accepted, len(edges)


@pytest.mark.extended
async def test_every_value_that_the_store_accepts_can_be_read(store, client):
    copies = await asyncio.gather(*(install_copy(client, model) for model in crds.KINDS))
    context, headers = await client.peer_credentials((store.kubeconfig.parent / "pki/ca.crt").read_text())
    unreadable = []
    async with aiohttp.ClientSession(store.url, headers=headers, connector=aiohttp.TCPConnector(ssl=context)) as http:

        async def try_kind(model, kind, schema):
            async def is_served():
                async with http.get(kind.path()) as answer:
                    return answer.ok

            await eventually(is_served, 60)
            accepted, fields = await store_edges(http, kind, schema)
            assert accepted > fields, f"{kind.name} refused nearly everything, so this shows nothing"
            for item in (await client.snapshot(kind)).items:
                for path in decode_object(item, model).metadata.unreadable:
                    value = functools.reduce(dict.get, path.split("."), json.loads(bytes(item)))
                    unreadable.append(f"{kind.name} {path}: {value!r:.200}")

        await asyncio.gather(*(try_kind(model, *copy) for model, copy in zip(crds.KINDS, copies, strict=True)))
    assert not unreadable, "\n".join(unreadable)
