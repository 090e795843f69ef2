"""Reads and writes NetworkBindingTables, and migrates the annotation in which Hostward 0.1.0 kept their content."""

from dataclasses import dataclass

from hostward.api.meta import ObjectMeta
from hostward.api.names import BINDINGS, ID, NETWORK_FINALIZER, id_of, intended_id
from hostward.api.network_bindings import (
    Bindings,
    NetworkBindingTable,
    NetworkBindingTableSpec,
    bindings_of,
    needs_migration,
)
from hostward.api.network_definitions import NetworkDefinition
from hostward.api.saved_annotations import marked_as_saved
from hostward.kube.client import Client
from hostward.kube.codec import merge_patch, to_json
from hostward.kube.errors import AlreadyExists, Conflict, NotFound


@dataclass(frozen=True)
class NetworkState:
    """A definition and the table of its name, as they were read."""

    definition: NetworkDefinition
    table: NetworkBindingTable | None

    @property
    def bindings(self) -> Bindings:
        """The network's bindings. Raises UnreadableBindings if their record is damaged."""
        return bindings_of(self.definition, self.table)


async def read_state(client: Client, network: str) -> NetworkState | None:
    """Read a network from the store, or give None if it has no definition.

    The table is read first, and the deletion of a definition deletes the table first. So if a write of the table rests
    on a definition that was not being deleted, then either the deletion sees that write or the write fails.
    """
    table = await client.get(NetworkBindingTable, network)
    definition = await client.get(NetworkDefinition, network)
    if definition is None:
        return None
    if table is None or not table.belongs_to(definition):  # a migration may have come between the two reads
        table = await client.get(NetworkBindingTable, network)
    return NetworkState(definition, table)


async def initialize(client: Client, state: NetworkState) -> NetworkState:
    """Give the definition its id and finalizer, and remove the annotation of Hostward 0.1.0.

    The annotation is first copied to a table, which takes precedence over it. So a crash between the two writes loses
    nothing.
    """
    definition, table = state.definition, state.table
    if needs_migration(definition):
        table = await _write_table(client, state, state.bindings)
    metadata = definition.metadata
    lacks_finalizer = NETWORK_FINALIZER not in metadata.finalizers and not definition.deleting
    if lacks_finalizer or not id_of(definition) or BINDINGS in metadata.annotations:
        annotations = {**marked_as_saved(metadata.annotations), ID: intended_id(definition), BINDINGS: None}
        finalizers = (*metadata.finalizers, NETWORK_FINALIZER) if lacks_finalizer else metadata.finalizers
        definition = await client.patch(
            definition, {"metadata": {"annotations": annotations, "finalizers": finalizers}}
        )
    return NetworkState(definition, table)


async def save_bindings(client: Client, state: NetworkState, bindings: Bindings) -> NetworkState:
    """Store a network's bindings in one write. Raises Conflict if the table has changed since `state` was read."""
    if bindings == state.bindings:
        return state
    state = await initialize(client, state)
    return NetworkState(state.definition, await _write_table(client, state, bindings))


async def _write_table(client: Client, state: NetworkState, bindings: Bindings) -> NetworkBindingTable:
    name = state.definition.name
    spec = NetworkBindingTableSpec(definition_id=intended_id(state.definition), bindings=bindings)
    try:
        if state.table is None:
            return await client.create(NetworkBindingTable(metadata=ObjectMeta(name=name), spec=spec))
        if state.table.spec == spec:
            return state.table
        return await client.patch(state.table, {"spec": merge_patch(to_json(state.table.spec), to_json(spec))})
    except (AlreadyExists, NotFound):
        raise Conflict(409, "Conflict", f"The bindings of the network {name} have changed meanwhile.") from None
