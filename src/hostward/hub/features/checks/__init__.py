"""Carries out ClusterChecks: tests that pods start on nodes, and that a cluster's traffic passes."""
