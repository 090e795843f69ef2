"""Runs `hostward hub` as the chart's service account: confined_hub.py RIGHTS.json REFUSALS hub FLAGS...

An administrator does what `helm install` would, and what only an embedded hub does. All else is done with the account's
token, and each request that the store refuses it is added to the file REFUSALS.
"""

import asyncio
import contextlib
import dataclasses
import json
import os
import sys
from pathlib import Path

os.environ["GRPC_ENABLE_FORK_SUPPORT"] = "0"  # as the command does before it imports gRPC
os.environ.setdefault("GRPC_VERBOSITY", "NONE")

from hostward.api.meta import Kind
from hostward.cli.main import main
from hostward.hub import main as hub
from hostward.hub.runtime import store_setup
from hostward.install.store import commands
from hostward.kube.access import Credentials
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden

ACCOUNT = "system:serviceaccount:hostward-system:hostward-hub"
_TOKEN = "/api/v1/namespaces/hostward-system/serviceaccounts/hostward-hub/token"
_REVIEWS = "/apis/authorization.k8s.io/v1/subjectaccessreviews"


async def install(client, objects):
    """Return the account's token, once the store knows of both of its roles."""
    for each in objects:
        group, _, version = each["apiVersion"].rpartition("/")
        plural = f"{each['kind'].lower()}s".replace("policys", "policies")
        await client.apply(each, Kind(group, version, each["kind"], plural, "namespace" in each["metadata"]))
    for group, resource in ("hostward.dev", "hosts"), ("coordination.k8s.io", "leases"):
        asked = {"group": group, "resource": resource, "verb": "list", "namespace": "hostward-system"}
        review = {"spec": {"user": ACCOUNT, "resourceAttributes": asked}}
        while not json.loads(await client.request("POST", _REVIEWS, review))["status"]["allowed"]:
            await asyncio.sleep(0.02)
    answer = await client.request("POST", _TOKEN, {"spec": {"expirationSeconds": 86400}})
    return json.loads(answer)["status"]["token"].encode()


def confine(objects, refusals):
    """Patch the hub so that it uses the account's token, and appends each refused request to the file `refusals`."""
    open_store, administrator = hub._store, []

    @contextlib.asynccontextmanager
    async def store(options):
        async with open_store(options) as (access, embedded), Client(access) as client:
            administrator.append(client)
            token = await install(client, objects)
            yield dataclasses.replace(access, credentials=Credentials(token=token)), embedded

    def as_administrator(work):
        return lambda _, *rest: work(administrator[-1], *rest)

    def note(error, code, reason, message):
        super(Forbidden, error).__init__(code, reason, message)
        if f'"{ACCOUNT}"' in message:
            with refusals.open("a") as file:
                print(message, file=file)

    hub._store = store
    store_setup.install_roles_and_policies = as_administrator(store_setup.install_roles_and_policies)
    store_setup.create_defaults = as_administrator(store_setup.create_defaults)
    Forbidden.__init__ = note
    policy = commands.audit_policy()  # it leaves the hub's own work out
    commands.audit_policy = lambda: policy.replace("  users:\n", f"  users:\n  - {ACCOUNT}\n", 1)


if __name__ == "__main__":
    confine(json.loads(Path(sys.argv.pop(1)).read_text()), Path(sys.argv.pop(1)))
    main()
