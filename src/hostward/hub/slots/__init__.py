"""The slots by which operations on one cluster's control planes know of each other.

Whatever takes a control plane down first gets a slot in its cluster's status. `decide` says who may have one, `store`
wins it by compare-and-swap, and `controller` frees the slots of operations that have gone.
"""
