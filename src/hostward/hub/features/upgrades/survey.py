"""Fetches what an upgrade's preflight checks need, from the store and from the cluster. It changes nothing."""

import asyncio
import contextlib
from collections.abc import Collection
from dataclasses import replace
from datetime import datetime
from typing import Any

import msgspec
from cryptography import x509

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import ConfigMap, Secret
from hostward.api.upgrade_reasons import UpgradeReason as Reason
from hostward.api.upgrade_reasons import WarningReason
from hostward.api.upgrades import ClusterUpgrade, Finding
from hostward.base.bounded_yaml import load_yaml
from hostward.base.errors import HostwardError, InputError, describe
from hostward.bootstrap.cluster_settings import LIMIT, PATCH_PREFIX
from hostward.bootstrap.upgrade import Cluster, clean_script
from hostward.hub.features.upgrades.findings import stop, warn
from hostward.hub.features.upgrades.members import CONTROL_PLANE_PODS
from hostward.hub.features.upgrades.preflight import Survey
from hostward.hub.features.upgrades.static_pods import COMPONENTS, StaticPod
from hostward.hub.workloads.pods import Budget, Pod
from hostward.kube.client import Client
from hostward.kube.codec import decode_object
from hostward.kube.errors import Forbidden, KubeError, Unreachable

_ADDONS = ("kube-proxy", "coredns")


async def control_plane_pods(workload: Client) -> list[Pod]:
    """List the mirror pods of kubeadm's control plane."""
    return await workload.list(Pod, "kube-system", labels=CONTROL_PLANE_PODS)


async def read_script(store: Client, upgrade: ClusterUpgrade) -> bytes:
    """Read an upgrade's script from its Secret."""
    assert upgrade.spec.script is not None
    name = upgrade.spec.script.secret_name
    secret = await store.get(Secret, name, upgrade.namespace)
    if secret is None or SECRET_KEY not in secret.data:
        raise HostwardError(f"There is no Secret {name} with the key `{SECRET_KEY}`.")
    return clean_script(secret.data[SECRET_KEY], f"The script in Secret {name}")


async def script_findings(store: Client, upgrade: ClusterUpgrade) -> list[Finding]:
    """Check that an upgrade's script, if it has one, can be read."""
    if upgrade.spec.script is None:
        return []
    try:
        await read_script(store, upgrade)
    except KubeError:
        raise
    except HostwardError as error:
        return [stop(Reason.SCRIPT_MISSING, describe(error))]
    return []


async def read_cluster(workload: Client) -> Cluster:
    """Read kubeadm's ConfigMaps. One that is not there, may not be read or cannot be parsed counts as empty."""
    names = ("kubeadm-config", "kubelet-config", *_ADDONS)
    kubeadm, kubelet, *addons = await asyncio.gather(*(_config_map(workload, name) for name in names))
    return Cluster(
        configuration=await asyncio.to_thread(_mapping_in, kubeadm, "ClusterConfiguration"),
        # kubeadm, too, takes an addon's ConfigMap as the sign that the cluster has that addon.
        addons=[name for name, found in zip(_ADDONS, addons, strict=True) if found],
        allows_cgroup_v1=(await asyncio.to_thread(_mapping_in, kubelet, "kubelet")).get("failCgroupV1") is False,
    )


async def patched_components(store: Client, upgrade: ClusterUpgrade, cluster: HostwardCluster) -> Collection[str]:
    """Give the components that kubeadm may patch. A folder on the hosts may hold a patch for any of them."""
    if upgrade.spec.kubeadm and upgrade.spec.kubeadm.patches:
        return COMPONENTS
    name = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    secret = await store.get(Secret, name, cluster.namespace) if name else None
    keys = secret.data if secret else ()
    return [each for each in COMPONENTS if any(key.startswith(PATCH_PREFIX + each) for key in keys)]


async def take_survey(workload: Client, found: list[Finding], patched: Collection[str]) -> Survey:
    """Fetch the certificates, the configuration, the static pods, and whatever could block a drain."""
    survey = Survey(
        certificates=await _certificates(workload),
        found=found,
        cluster=await read_cluster(workload),
        static_pods=await workload.list(StaticPod, "kube-system", labels=CONTROL_PLANE_PODS),
        patched=patched,
    )
    try:
        budgets = [each for each in await workload.list(Budget) if each.status.disruptions_allowed <= 0]
        return replace(survey, budgets=budgets, pods=await _pods_that_may_block(workload, budgets))
    except Unreachable:
        raise
    except KubeError as error:  # no right to list them everywhere, or too many
        message = f"Pods and their disruption budgets were not checked. {describe(error)}"
        return replace(survey, found=[*found, warn(WarningReason.NOT_CHECKED, message)])


async def _config_map(workload: Client, name: str) -> ConfigMap | None:
    try:
        return await workload.get(ConfigMap, name, "kube-system")
    except Forbidden:
        return None


def _mapping_in(found: ConfigMap | None, key: str) -> dict[str, Any]:
    try:
        document = load_yaml(found.data.get(key, "") if found else "", "It", LIMIT)
    except InputError:
        return {}
    return msgspec.to_builtins(document) if isinstance(document, dict) else {}


async def _pods_that_may_block(workload: Client, budgets: list[Budget]) -> list[Pod]:
    guarded = {budget.namespace for budget in budgets}

    def keep(item: msgspec.Raw) -> Pod | None:
        pod = decode_object(item, Pod)
        return pod if pod.namespace in guarded or pod.has_empty_dir or not pod.controller_kind else None

    return list(filter(None, (await workload.digest(Pod.KIND, keep)).items))


async def _certificates(workload: Client) -> dict[str, datetime]:
    """Give the expiry times. kubeadm renews a node's certificates together, so the API server's stands for all."""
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
