"""Checks and stores a new cluster that the hub is to provision, with its machines."""

import contextlib
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path

from msgspec.structs import replace

from hostward.api.clusters import (
    API_PORT,
    Endpoint,
    HostwardCluster,
    HostwardClusterSpec,
    KubeadmCluster,
)
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.init_locks import PREFERRED_FOR_INIT
from hostward.api.ipv4 import is_ipv4
from hostward.api.machines import HostwardMachine, HostwardMachineSpec, Role
from hostward.api.meta import Key, ObjectMeta, Resource
from hostward.api.releases import clean_version, distribution_in, minor_of
from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.base.net import clean_host
from hostward.base.text import counted
from hostward.bootstrap import cluster_settings as settings
from hostward.bootstrap.kubeadm import FIRST_V1BETA4
from hostward.hub.features.clusters import decide
from hostward.hub.runtime import subnets, user_secrets
from hostward.hub.runtime.api_proxy import why_no_proxy
from hostward.hub.runtime.neighbours import MOST_NEIGHBOURS
from hostward.hub.runtime.new_machines import (
    machine_name_for,
    read_host_if_allowed,
    require_pool,
    selector_of_host,
)
from hostward.hub.runtime.node_addresses import Neighbours, choose_node_address
from hostward.kube.client import Client

HostObstacle = Callable[[Host], str | None]
"""Says why the pool cannot give a host to a new machine, if it cannot."""


@dataclass(frozen=True)
class NewCluster:
    """The objects that make up a new cluster."""

    cluster: HostwardCluster
    machines: dict[str, HostwardMachine]
    """By the name of the host, with the control planes first."""
    settings: Secret | None

    @property
    def resources(self) -> list[Resource]:
        secrets: list[Resource] = [self.settings] if self.settings else []
        return [*secrets, self.cluster, *self.machines.values()]


@dataclass(frozen=True)
class CreationPlan:
    """What is left to do for a new cluster that has passed its checks."""

    new: NewCluster
    creates_cluster: bool
    """False if an earlier run has stored the cluster."""
    missing_machines: Sequence[HostwardMachine]
    warnings: Sequence[str]
    """The risks to the addresses of its API, which cannot be changed afterwards."""


def build(
    key: Key,
    spec: HostwardClusterSpec,
    machine_spec: HostwardMachineSpec,
    hosts: Sequence[str],
    control_planes: int,
    settings_data: dict[str, bytes],
) -> NewCluster:
    """Make the objects. Each host gets a machine with `machine_spec`, and the first hosts become control planes."""
    assert spec.kubeadm is not None
    _check_hosts(hosts, control_planes)
    subnets.check_ranges(spec.kubeadm.pod_subnet, spec.kubeadm.service_subnet, spec.kubeadm.node_network)
    secret = None
    if settings_data:
        secret = user_secrets.new_secret(key.namespace, f"{key.name}-settings", settings_data)
        spec = replace(spec, kubeadm=replace(spec.kubeadm, settings_secret=secret.name))
    machines = {}
    for index, host in enumerate(hosts):
        role = Role.CONTROL_PLANE if index < control_planes else Role.WORKER
        annotations = {PREFERRED_FOR_INIT: "true"} if index == 0 and control_planes > 1 else {}
        machines[host] = HostwardMachine(
            metadata=ObjectMeta(
                name=machine_name_for(key.name, host), namespace=key.namespace, annotations=annotations
            ),
            spec=replace(machine_spec, cluster=key.name, host_selector=selector_of_host(host), role=role),
        )
    cluster = HostwardCluster(metadata=ObjectMeta(name=key.name, namespace=key.namespace), spec=spec)
    return NewCluster(cluster, machines, secret)


async def plan(client: Client, new: NewCluster, obstacle_of: HostObstacle) -> CreationPlan:
    """Refuse what would make the cluster wait for ever, and find out what has yet to be stored. It writes nothing."""
    cluster = new.cluster
    assert cluster.spec.kubeadm is not None
    stored = await client.get(HostwardCluster, cluster.name, cluster.namespace)
    if stored is None:
        for name in cluster.secret_name, cluster.authority_name:
            if await client.get(Secret, name, cluster.namespace):
                raise InputError(f"The Secret {name} is in the way. Delete it, or give the cluster another name.")
    elif stored.deleting or not _has_settings_of(stored, cluster):
        state = "is being deleted" if stored.deleting else "exists with other settings"
        add = f"hostward machine create --cluster {stored.name}"
        raise InputError(f"Cluster {stored.name} {state}. Give another name, or add hosts by: {add}")

    missing, hosts = [], []
    for name, machine in new.machines.items():
        await require_pool(client, cluster.namespace, machine.spec.pool)
        if await _is_stored(client, machine):
            continue
        missing.append(machine)
        if host := await read_host_if_allowed(client, name):  # otherwise the machine says why it gets no host
            if obstacle := obstacle_of(host):
                raise InputError(f"Host {name} is {obstacle}. See: hostward host show {name}")
            hosts.append(host)
    if stored is None and (
        refusals := _refusals_of_network(cluster.spec.kubeadm, hosts) + _refusals_of_failover(new, hosts)
    ):
        raise InputError("\n".join(refusals))
    if new.settings:
        await user_secrets.check_secret(client, new.settings)
    warnings = [] if stored else await _endpoint_risks(client, new)
    return CreationPlan(new, stored is None, missing, warnings)


async def create(client: Client, planned: CreationPlan) -> None:
    """Store what the plan found missing."""
    if planned.new.settings:
        await user_secrets.put_secret(client, planned.new.settings)
    if planned.creates_cluster:
        await client.create(planned.new.cluster)
    # The hub chooses the nodes' network once a control plane has its host, so the workers must be there by then.
    for machine in sorted(planned.missing_machines, key=lambda each: each.is_control_plane):
        await client.create(machine)


def check_version(text: str | None) -> str | None:
    """Normalise a version, and raise unless the hub can provision it.

    With none given the hub chooses, because only the hub knows its release source.
    """
    if text is None:
        return None
    version = clean_version(text)
    if distribution_in(version) != "kubeadm" or minor_of(version) < FIRST_V1BETA4:
        raise InputError(f"The hub makes clusters by kubeadm, of Kubernetes 1.{FIRST_V1BETA4} or newer.")
    return version


def parse_endpoint(text: str | None) -> Endpoint | None:
    """Read `HOST[:PORT]`."""
    if text is None:
        return None
    found = re.fullmatch(r"(?:https://)?([^:/\s]+)(?::([0-9]{1,5}))?/?", text.strip().lower())
    if not (found and 0 < (port := int(found[2] or API_PORT)) < 2**16):
        raise InputError("--endpoint must be a DNS name or an IPv4 address, with a port if that is not 6443.")
    return Endpoint(host=clean_host(found[1]), port=port)


def parse_virtual_ip(text: str | None) -> str | None:
    """Read the virtual IP."""
    if text is not None and not is_ipv4(text.strip()):
        raise InputError("--virtual-ip must be an IPv4 address with no prefix length or port, such as 10.0.0.100.")
    return text and text.strip()


def read_settings(
    config: Path | None, patches: Path | None, manifest: Path | None, version: str | None
) -> dict[str, bytes]:
    """Read the user's files for the cluster's Secret. One error names what is wrong with all of them."""
    data: dict[str, bytes] = {}
    errors: list[str] = []

    @contextlib.contextmanager
    def noting_errors() -> Iterator[None]:
        try:
            yield
        except InputError as error:
            errors.append(str(error))

    with noting_errors():
        if config:
            data[settings.CONFIG_KEY] = read_input(config, settings.LIMIT)
            settings.check_config(data[settings.CONFIG_KEY], str(config), version)
    with noting_errors():
        if manifest:
            data[settings.MANIFEST_KEY] = read_input(manifest, settings.LIMIT)
            settings.read_manifest(data[settings.MANIFEST_KEY], str(manifest))
    if patches and not patches.is_dir():
        errors.append(f"{patches} is not a folder. --kubeadm-patches needs the folder with the patches.")
    elif patches:
        for file in sorted(each for each in patches.iterdir() if not each.name.startswith(".")):
            with noting_errors():
                key = settings.patch_key(file.name)
                data[key] = read_input(file, settings.LIMIT)
                settings.check_patch(file.name, data[key], str(file))
    if sum(map(len, data.values())) > settings.LIMIT:
        errors.append(f"Together the files are over the limit of {settings.LIMIT:,} bytes.")
    if errors:
        raise InputError("\n".join(errors))
    return data


def _check_hosts(names: Sequence[str], control_planes: int) -> None:
    if twice := [name for index, name in enumerate(names) if name in names[:index]]:
        raise InputError(f"--hosts names {twice[0]} twice.")
    if control_planes not in (1, 3, 5):
        raise InputError("--control-planes must be 1, 3 or 5. etcd needs a majority, so an even number gains nothing.")
    if len(names) < control_planes:
        needed = counted(control_planes, "control plane")
        raise InputError(f"{needed} need as many hosts, and --hosts has {len(names)}.")


def _has_settings_of(stored: HostwardCluster, wanted: HostwardCluster) -> bool:
    """Compare what cannot be changed later. If no endpoint is asked for, the one that the cluster has will do."""
    if wanted.spec.control_plane_endpoint not in (None, stored.spec.control_plane_endpoint):
        return False
    fixed = attrgetter("kubeadm", "access", "virtual_ip")
    return bool(fixed(stored.spec) == fixed(wanted.spec))


async def _is_stored(client: Client, wanted: HostwardMachine) -> bool:
    stored = await client.get(HostwardMachine, wanted.name, wanted.namespace)
    if stored is None:
        return False
    if stored.deleting or (stored.spec.cluster, stored.spec.role) != (wanted.spec.cluster, wanted.spec.role):
        raise InputError(f"Machine {stored.name} exists with other settings, or is being deleted.")
    return True


async def _endpoint_risks(client: Client, new: NewCluster) -> list[str]:
    hosts = []
    for name in list(new.machines)[:MOST_NEIGHBOURS]:
        host = await read_host_if_allowed(client, name)
        if host is None:  # a team cannot read a host that it has yet to take
            return []
        hosts.append(host)
    control_planes = [host for host in hosts if new.machines[host.name].is_control_plane]
    risks = decide.endpoint_risks(new.cluster, control_planes, hosts, has_api_proxy=new.cluster.asks_for_api_proxy)
    return list(risks.values())


def _refusals_of_failover(new: NewCluster, hosts: list[Host]) -> list[str]:
    """Name each host that cannot run the API proxy, or does not fit the virtual IP."""
    refusals = list(filter(None, map(why_no_proxy, hosts))) if new.cluster.asks_for_api_proxy else []
    if virtual_ip := new.cluster.spec.virtual_ip:
        for host in hosts:
            is_control_plane = new.machines[host.name].is_control_plane
            refusals += subnets.refusals_of_virtual_ip(host, virtual_ip, is_control_plane=is_control_plane)
    return list(dict.fromkeys(refusals))


def _refusals_of_network(own: KubeadmCluster, hosts: list[Host]) -> list[str]:
    """Name all that is wrong between the hosts' networks and the new cluster's, since those cannot be changed later."""
    refusals = subnets.refusals_of_new_cluster(hosts, own.pod_subnet, own.service_subnet)
    for host in hosts:
        others = [other.status.facts for other in hosts[:MOST_NEIGHBOURS] if other is not host]
        neighbours = Neighbours(others, node_network=own.node_network or "")
        if not (host.southbound or choose_node_address(host.status.facts, neighbours)):
            refusals.append(subnets.why_no_address(host, neighbours))
    return refusals
