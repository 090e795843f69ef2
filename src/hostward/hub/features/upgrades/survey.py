"""Fetches what the checks need, and changes nothing."""

import contextlib
from datetime import datetime

import msgspec
from cryptography import x509

from hostward.api.clusters import SECRET_KEY
from hostward.api.core import Secret
from hostward.api.upgrades import ClusterUpgrade, Finding
from hostward.base.errors import HostwardError, describe
from hostward.bootstrap.upgrade import clean_script
from hostward.hub.features.upgrades.checks import Survey
from hostward.hub.features.upgrades.findings import stop, warn
from hostward.hub.features.upgrades.fleet import CONTROL_PLANE_PODS
from hostward.hub.workloads.pods import Budget, Pod
from hostward.kube.client import Client
from hostward.kube.codec import decode_object
from hostward.kube.errors import KubeError, Unreachable


async def control_plane_pods(workload: Client) -> list[Pod]:
    return await workload.list(Pod, "kube-system", labels=CONTROL_PLANE_PODS)


async def read_script(store: Client, upgrade: ClusterUpgrade) -> bytes:
    assert upgrade.spec.script is not None
    name = upgrade.spec.script.secret_name
    secret = await store.get(Secret, name, upgrade.namespace)
    if secret is None or SECRET_KEY not in secret.data:
        raise HostwardError(f"There is no Secret {name} with the key `{SECRET_KEY}`.")
    return clean_script(secret.data[SECRET_KEY], f"The script in Secret {name}")


async def script_findings(store: Client, upgrade: ClusterUpgrade) -> list[Finding]:
    try:
        _ = upgrade.spec.script and await read_script(store, upgrade)
    except KubeError:
        raise
    except HostwardError as error:
        return [stop("ScriptMissing", describe(error))]
    return []


async def take_survey(workload: Client, found: list[Finding]) -> Survey:
    certificates = await _certificates(workload)
    try:
        budgets = [each for each in await workload.list(Budget) if each.status.disruptions_allowed <= 0]
        return Survey(budgets, await _awkward_pods(workload, budgets), certificates, found)
    except Unreachable:
        raise
    except KubeError as error:  # no right to list them everywhere, or too many
        message = f"Pods and their disruption budgets were not checked. {describe(error)}"
        return Survey((), (), certificates, [*found, warn("NotChecked", message)])


async def _awkward_pods(workload: Client, budgets: list[Budget]) -> list[Pod]:
    guarded = {budget.namespace for budget in budgets}

    def keep(item: msgspec.Raw) -> Pod | None:
        pod = decode_object(item, Pod)
        return pod if pod.namespace in guarded or pod.has_empty_dir or not pod.controller_kind else None

    return list(filter(None, (await workload.digest(Pod.KIND, keep)).items))


async def _certificates(workload: Client) -> dict[str, datetime]:
    """kubeadm makes and renews a node's certificates together, so the API server's stands for them."""
    ends = {}
    with contextlib.suppress(ValueError):
        served = x509.load_der_x509_certificate(await workload.transport.server_certificate())
        ends["The API server's certificate"] = served.not_valid_after_utc
    access = workload.access
    for what, pem in ("The cluster's authority", access.authority), ("The hub's login", access.credentials.certificate):
        with contextlib.suppress(ValueError):
            certificates = x509.load_pem_x509_certificates(pem if isinstance(pem, bytes) else b"")
            ends[what] = max(each.not_valid_after_utc for each in certificates)
    return ends
