"""Looks after NodeOperations and ClusterLocks once their requesters have gone. `hub/operations` has the engine."""
