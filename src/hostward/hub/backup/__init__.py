"""Writes everything that a hub stores to one file, and restores that into a store.

This engine knows no feature. It knows hosts, clusters and tasks, and takes all else from each kind's `RestorePolicy`.
"""
