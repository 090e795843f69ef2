"""Asks an API server what the client's own user may do."""

from hostward.api.meta import Resource
from hostward.base.json_text import decode_json
from hostward.base.supervise import for_each_concurrently
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden


async def is_allowed(client: Client, verb: str, resource: Resource) -> bool:
    """Say whether the client's user may apply the verb to this object."""
    kind = resource.KIND
    attributes = {"verb": verb, "group": kind.group, "resource": kind.plural}
    review = {"spec": {"resourceAttributes": attributes | {"namespace": resource.namespace, "name": resource.name}}}
    answer = await client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return bool(decode_json(answer)["status"]["allowed"])


async def require_right(client: Client, verb: str, *resources: Resource) -> None:
    """Raise unless the user may apply the verb to each object.

    A dry run needs this where its writes build on each other, so that the server cannot try them.
    """

    async def check(each: Resource) -> None:
        if not await is_allowed(client, verb, each):
            raise Forbidden(403, "Forbidden", f"That is forbidden: you may not {verb} {each.KIND.name} {each.key}.")

    await for_each_concurrently(check, resources)
