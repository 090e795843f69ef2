"""Serves the connections of agents. It knows no feature: features reach it through `protocols` and `task_types`."""
