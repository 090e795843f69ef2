"""Asks an API server what the client's own user may do."""

from hostward.api.meta import Resource
from hostward.base.json_text import decode_json
from hostward.kube.client import Client


async def is_allowed(client: Client, verb: str, resource: Resource) -> bool:
    """Say whether the client's user may apply the verb to this object."""
    kind = resource.KIND
    attributes = {"verb": verb, "group": kind.group, "resource": kind.plural}
    review = {"spec": {"resourceAttributes": attributes | {"namespace": resource.namespace, "name": resource.name}}}
    answer = await client.request("POST", "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
    return bool(decode_json(answer)["status"]["allowed"])
