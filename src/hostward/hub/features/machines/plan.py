"""Checks and gathers what an install needs.

The controller calls it to explain why a machine waits. The task's delivery calls it again to compile the steps.
"""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass
from ipaddress import IPv4Interface

from hostward.api.clusters import SECRET_KEY, HostwardCluster
from hostward.api.core import Secret
from hostward.api.hosts import Host, canonical_guid
from hostward.api.init_locks import InitState
from hostward.api.machine_reasons import MachineReason
from hostward.api.machines import HostwardMachine, Role
from hostward.api.meta import is_condition_true, ready_message
from hostward.api.names import ARCHITECTURE_LABEL, DEFAULT_VERSION, command_line
from hostward.api.networks import Network
from hostward.api.provider_ids import provider_id
from hostward.api.releases import Artifact, KubernetesRelease, clean_version, minor_of
from hostward.base.clock import describe_skew
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import printable
from hostward.bootstrap import runtime
from hostward.bootstrap.cloud_config import CloudConfig, HostVariables, Lease, compile_cloud_config
from hostward.bootstrap.cluster_settings import CONFIG_KEY, check_config
from hostward.bootstrap.distributions import distribution_of, find_binaries, releases_of
from hostward.bootstrap.kubelet import OLDEST_KUBELET
from hostward.hub.features.machines.node_networks import in_provisioned_cluster
from hostward.hub.features.machines.provisioned_clusters import built_in_install_problem
from hostward.hub.runtime import tenancy
from hostward.hub.runtime.api_proxy import proxy_document, why_no_proxy
from hostward.hub.runtime.caches import Caches, Context
from hostward.hub.runtime.host_addresses import own_addresses
from hostward.hub.runtime.ownership import EffectiveSpec
from hostward.hub.runtime.status import Cause
from hostward.kube.client import Client
from hostward.wire import api_proxy as proxy_wire


class Blocked(HostwardError):
    """The install has to wait for someone to change something."""

    def __init__(self, reason: MachineReason, message: str) -> None:
        super().__init__(message)
        self.reason = reason


@dataclass(frozen=True)
class Plan:
    """The version, binaries and bootstrap data of one install."""

    version: str
    binaries: tuple[Artifact, ...]
    cloud_config: CloudConfig | None
    runtime: tuple[Artifact, ...] | None = None
    """None if the host is not to be prepared."""
    api_proxy: proxy_wire.Document | None = None
    """None if the node reaches the API at the cluster's endpoint."""


def endpoint_of(effective: EffectiveSpec, cluster: HostwardCluster | None) -> str:
    """Give the address of the cluster's API, if the HostwardCluster or its Cluster API Cluster names one."""
    if cluster and cluster.spec.virtual_ip:
        return cluster.spec.virtual_ip
    if cluster and cluster.spec.control_plane_endpoint:
        return cluster.spec.control_plane_endpoint.host
    return effective.owner_cluster.spec.control_plane_endpoint.host if effective.owner_cluster else ""


def can_do_without_cluster(effective: EffectiveSpec, host: Host, init: InitState) -> bool:
    """Tell whether the install may begin while the cluster cannot be reached.

    A cluster's first node must, and the southbound protocol has no way to wait.
    """
    is_first = effective.cluster_may_be_down or init.is_run_by(effective.machine)
    return is_first or (host.southbound and effective.machine.spec.bootstrap is not None)


async def make_plan(
    context: Context, effective: EffectiveSpec, host: Host, cluster: HostwardCluster, init: InitState
) -> Plan:
    """Plan an install, or raise Blocked with the reason why it cannot begin."""
    store, releases = context.client, context.caches.releases.all()
    spec = effective.machine.spec
    architecture = host.labels[ARCHITECTURE_LABEL]
    if effective.wait:
        raise Blocked(MachineReason.of(effective.wait.reason), effective.wait.message)
    if init.problem:
        raise Blocked(MachineReason.FOUNDING_UNREADABLE, init.problem)
    problems = problems_of_host(host)
    if init.lock.api_proxy and (why_not := why_no_proxy(host)):
        problems.append(Cause(MachineReason.API_PROXY_UNSUPPORTED, why_not))
    if cluster.is_provisioned_by_hub and not spec.bootstrap:
        problems += [
            Cause(MachineReason.SUBNETS_REFUSED, each)
            for each in in_provisioned_cluster(context.caches, host, cluster, init, role=spec.role).refusals
        ]
    if problems:
        messages = [problem.message for problem in problems]
        if not (spec.bootstrap or host.southbound):
            check = command_line(cluster.namespace, "host", "check", host.name, "--cluster", cluster.name)
            messages.append(f"To see all that the host lacks: {check}")
        raise Blocked(MachineReason.of(problems[0].reason), "\n".join(messages))
    version = version_for(effective.machine, cluster, init)
    if not (version or spec.bootstrap):
        raise Blocked(MachineReason.CLUSTER_NOT_READY, f"The version of cluster {cluster.name} is not known yet.")
    networks = context.caches.networks_of_pool(host.spec.pool.key) if host.spec.pool else ()
    config = await _cloud_config(store, effective, host, cluster, dict(_lease(host, each) for each in networks))
    distribution = distribution_of(config) if config else "kubeadm"
    proxy = _api_proxy(context.caches, effective.machine, cluster) if init.lock.api_proxy else None
    if not version:
        return Plan("", (), config, api_proxy=proxy)
    if not config and (problem := built_in_install_problem(effective.machine, cluster, version)):
        raise Blocked(MachineReason.of(problem.reason), problem.message)
    if init.is_run_by(effective.machine):
        await _check_kubeadm_file(store, cluster, version)
    runtime_artifacts = runtime.artifacts_of(releases_of(version, releases), architecture)
    wants_preparation = spec.prepare_host
    if wants_preparation is None:
        wants_preparation = not config or (bool(runtime_artifacts) and not runtime.is_brought_by(config))
    prepare = distribution == "kubeadm" and wants_preparation
    if effective.managed:
        # Skew is Cluster API's to judge: a new control plane is newer than its cluster. And the host may have binaries.
        binaries = find_binaries(version, architecture, releases, distribution)
    else:
        binaries = binaries_for(version, architecture, cluster, releases, distribution)
    return Plan(version, binaries, config, runtime_artifacts if prepare else None, proxy)


def _api_proxy(caches: Caches, machine: HostwardMachine, cluster: HostwardCluster) -> proxy_wire.Document:
    servers = caches.api_servers_of(cluster)
    document = proxy_document(cluster, servers, machine)
    if document is None or (machine.spec.role is Role.CONTROL_PLANE and not document.local):
        raise Blocked(
            MachineReason.WAITING_FOR_CONTROL_PLANE, "It waits for the hub to list the cluster's API servers."
        )
    return document


def problems_of_host(host: Host) -> list[Cause]:
    """Give the reasons that the hub knows of against installing anything on the host."""
    problems = []
    if skew := host.status.clock_skew_seconds:
        message = f"The clock of {host.name} is {describe_skew(skew)} the hub's. The install waits until it is set."
        problems.append(Cause(MachineReason.CLOCK_SKEW, f"{message} Run: timedatectl set-ntp true"))
    if tenancy.is_left_over(host):
        message = f"An earlier install is still on {host.name}. Delete this machine, and make another."
        problems.append(Cause(MachineReason.HOST_NOT_CLEAN, message))
    return problems


def version_for(machine: HostwardMachine, cluster: HostwardCluster, init: InitState) -> str:
    """Give the version to install. It is empty if that is not known yet, or if bootstrap data brings its own."""
    if machine.spec.version or machine.spec.bootstrap:
        return machine.spec.version or ""
    if cluster.status.version or not init.is_run_by(machine):
        return cluster.status.version
    try:
        return clean_version(machine.metadata.annotations.get(DEFAULT_VERSION, ""))
    except InputError:  # the hub has not chosen one yet
        return ""


def binaries_for(
    version: str,
    architecture: str,
    cluster: HostwardCluster,
    releases: Iterable[KubernetesRelease],
    distribution: str = "kubeadm",
) -> tuple[Artifact, ...]:
    """Find a version's binaries. Raise Blocked if there are none, or if the version does not fit the cluster."""
    number = version.removeprefix("v")
    found = releases_of(version, releases)
    if not 0 <= minor_of(cluster.status.version or version) - minor_of(version) <= OLDEST_KUBELET:
        rule = f"A kubelet may be up to {OLDEST_KUBELET} minor versions older than its cluster, and never newer."
        raise Blocked(
            MachineReason.VERSION_SKEW,
            f"{number} cannot join {cluster.name}, which runs {cluster.status.version}. {rule}",
        )
    if binaries := find_binaries(version, architecture, found, distribution):
        return binaries
    needed = "kubeadm and kubelet" if distribution == "kubeadm" else distribution
    lack = f"Release {number} has no {needed} for {architecture}" if found else f"There is no release {number}"
    raise Blocked(MachineReason.RELEASE_MISSING, f"{lack}. Add it with: hostward release add {number}")


async def _check_kubeadm_file(store: Client, cluster: HostwardCluster, version: str) -> None:
    """Give a Secret that was applied by hand the check that `cluster create` makes, before a host is changed."""
    name = cluster.spec.kubeadm.settings_secret if cluster.spec.kubeadm else None
    secret = await store.get(Secret, name, cluster.namespace) if name else None
    if secret and secret.data.get(CONFIG_KEY):
        try:
            await asyncio.to_thread(check_config, secret.data[CONFIG_KEY], f"Secret {name}, key {CONFIG_KEY},", version)
        except InputError as error:
            raise Blocked(MachineReason.BOOTSTRAP_REFUSED, str(error)) from None


def _lease(host: Host, network: Network) -> tuple[str, Lease]:
    if not (lent := network.address_of(host)):
        conditions = network.status.conditions
        cause = "" if is_condition_true(conditions, "Ready") else ready_message(conditions)
        raise Blocked(
            MachineReason.WAITING_FOR_ADDRESS,
            f"{host.name} has no address on the network {network.name} yet. {cause}".strip(),
        )
    place = IPv4Interface((lent.address, lent.prefix_length))
    return network.name, Lease(place, lent.gateway, lent.dns, lent.mac, lent.interface)


async def _cloud_config(
    store: Client, effective: EffectiveSpec, host: Host, cluster: HostwardCluster, networks: dict[str, Lease]
) -> CloudConfig | None:
    machine = effective.machine
    if not machine.spec.bootstrap:
        return None
    name = machine.spec.bootstrap.data_secret_name
    secret = await store.get(Secret, name, machine.namespace)
    if secret is None or SECRET_KEY not in secret.data:
        raise Blocked(MachineReason.BOOTSTRAP_MISSING, f"There is no Secret {name} with the key `{SECRET_KEY}`.")
    if (form := secret.data.get("format", b"").strip().lower()) not in (b"", b"cloud-config"):
        named = "Ignition" if form == b"ignition" else repr(printable(form[:20].decode(errors="replace")))
        raise Blocked(
            MachineReason.BOOTSTRAP_REFUSED, f"Secret {name}: its format is {named}. Only cloud-config can be run."
        )
    variables = HostVariables(
        hostname=host.name,
        instance_id=host.spec.claim_id,
        provider_id=provider_id(host.name, host.spec.claim_id),
        addresses=own_addresses(host.status.facts, endpoint_of(effective, cluster)),
        uuid=canonical_guid(host.spec.southbound_guid or host.status.facts.smbios.uuid),
        networks=networks,
    )
    try:
        return await asyncio.to_thread(compile_cloud_config, secret.data[SECRET_KEY], variables)
    except InputError as error:
        raise Blocked(MachineReason.BOOTSTRAP_REFUSED, f"Secret {name}: {error}") from None
