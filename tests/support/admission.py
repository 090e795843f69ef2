"""Asks a store whether its admission policies refuse a deletion."""

from hostward.kube.errors import Invalid
from tests.support.waiting import eventually


async def refused_deletion(client, kind, name, namespace=""):
    """Wait until a dry-run deletion is refused, and return the message.

    The admission policies see a change a moment after the store has it.
    """

    async def refusal():
        try:
            await client.request("DELETE", f"{kind.path(namespace)}/{name}", params={"dryRun": "All"})
        except Invalid as error:
            return str(error)
        return ""

    return await eventually(refusal, 60)
