"""The policies of all features, as the CLI loads them."""

from hostward.hub.features import FEATURES
from hostward.hub.policies import load_policies

POLICIES = load_policies(FEATURES)
RESTORE_POLICIES = POLICIES.restore
