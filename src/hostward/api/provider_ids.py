"""The provider ids that the hub gives to the Nodes that it installs: `hostward://HOST/CLAIM`."""

import re

from hostward.api.machines import HostwardMachine
from hostward.api.names import CHOSEN_HOST, CLAIM

_SCHEME = "hostward://"
_GENERATED = re.compile(f"{_SCHEME}[^/]+/[0-9a-f]{{10}}")


def provider_id(host: str, claim_id: str) -> str:
    """Give the provider id of the Node that one claim installs on a host."""
    return f"{_SCHEME}{host}/{claim_id}"


def provider_id_of(machine: HostwardMachine) -> str:
    """Give the provider id that the machine's Node has or will have, or nothing while the machine has no host."""
    if machine.spec.provider_id:
        return machine.spec.provider_id
    annotations = machine.metadata.annotations
    claim_id = annotations.get(CLAIM, "")
    return provider_id(annotations.get(CHOSEN_HOST, ""), claim_id) if claim_id else ""


def host_named_in(provider_id: str) -> str:
    """Give the name of the host in a provider id that a hub generated."""
    return provider_id.removeprefix(_SCHEME).partition("/")[0]


def is_generated_by_hub(provider_id: str) -> bool:
    """Tell whether a hub generated this provider id, for any claim."""
    return bool(_GENERATED.fullmatch(provider_id))
