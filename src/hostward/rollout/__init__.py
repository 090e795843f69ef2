"""Decides how a change spreads over many targets, such as nodes, agents or clusters.

A feature describes each target as a `model.Target` and its limits as a `model.Policy`, and calls `engine.next_step`.
The feature then starts the targets that the answer names, and words the answer for its own users. Nothing here does
I/O, reads a clock or remembers anything between two calls.
"""
