"""What several network commands share: finding a definition, and reporting a saved resource."""

from typing import Any

from hostward.api.network_definitions import NetworkDefinition
from hostward.cli import changes, output
from hostward.cli.options import Format
from hostward.cli.store import Store
from hostward.hub.features.networks.actions import definitions
from hostward.hub.features.networks.actions.writes import Saved


async def require_definition(store: Store, name: str) -> NetworkDefinition:
    """Read a definition. Unlike the action, this tells a store where no hub has run from a missing definition."""
    return await store.find(NetworkDefinition, name) or await definitions.require_definition(store.client, name)


def report_saved(saved: Saved[Any], noun: str, detail: str, dry_run: bool, form: Format) -> None:
    """Print what was stored, or what would be."""
    name = saved.desired.name
    if dry_run:
        changes.preview([saved.desired], form, f"set {noun} {name}: {detail}")
    elif form is Format.TEXT:
        output.say(f"{saved.effect} {noun} {name}: {detail}.")
    else:
        output.manifests([saved.stored], form)
