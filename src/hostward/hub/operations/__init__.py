"""The engine of NodeOperations, which every feature that disrupts a node uses.

- `job`: what a feature supplies for its sort of operation.
- `state_machine`: an operation's next state. Pure.
- `writes`: the ordered writes that store that state and create what it needs. Pure.
- `writer`: sends those writes to the store.
- `quorum`: whether a cluster can spare a control plane. Pure.
- `slots`: takes and frees slots in a cluster's ClusterLock.

The engine lies below the features because they may not import each other. The controller of whatever asks for an
operation drives it. `features/operations` cleans up after requesters that have gone.
"""
