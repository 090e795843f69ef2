"""The hub's features. Each is one folder, whose `setup.py` registers all that it adds. None imports another."""

FEATURES = (
    "access",
    "enrolment",
    "pools",
    "networks",
    "clusters",
    "failover",
    "releases",
    "machines",
    "operations",
    "maintenance",
    "upgrades",
    "checks",
    "capabilities",
    "agents",
    "southbound",
    "restores",
)
"""The one list of features. A host gets their settings in this order, so `access`, which revokes keys, is first."""
