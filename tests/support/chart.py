"""Renders the Helm chart with real Helm."""

import concurrent.futures
import functools
from pathlib import Path

from scripts import helm
from tests.support.store import CACHE

ROOT = Path(__file__).parents[2]
CHART = ROOT / "deploy/chart"
ACCOUNT = "system:serviceaccount:hostward-system:hostward-hub"
_RIGHTS = ("Namespace", "ServiceAccount", "Role", "ClusterRole", "ValidatingAdmissionPolicy")


def render(*flags, **values):
    with concurrent.futures.ThreadPoolExecutor(1) as pool:  # the caller may be in an event loop
        return pool.submit(helm.render, CACHE, CHART, values, *flags).result()


@functools.cache
def hubs_rights():
    """Return the hub's service account, with the roles, bindings and policies that apply to it."""
    own = (each for each in render(roles={"enabled": False}) if each["kind"].removesuffix("Binding") in _RIGHTS)
    return [each for each in own if not each["metadata"]["name"].startswith("hostward-protected")]
