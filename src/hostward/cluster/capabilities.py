"""The list of the capabilities that Hostward ships."""

from hostward.cluster.node_state.capability import NODE_STATE
from hostward.cluster.topology.capability import TOPOLOGY

CAPABILITIES = (TOPOLOGY, NODE_STATE)
DESCRIPTIONS = tuple(each.description for each in CAPABILITIES)
