"""`hostward cluster create`."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

from msgspec.structs import replace
from typer import Option

from hostward.api.clusters import (
    API_PORT,
    ENDPOINT_AT_RISK,
    PROVISIONED,
    Endpoint,
    HostwardCluster,
    HostwardClusterSpec,
    KubeadmCluster,
    PodNetwork,
)
from hostward.api.core import Secret
from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine, HostwardMachineSpec, Role
from hostward.api.meta import ObjectMeta, Resource, find_condition, ready_message
from hostward.api.releases import clean_version, distribution_in, minor_of
from hostward.base.clock import parse_duration
from hostward.base.errors import HostwardError, InputError
from hostward.base.files import read_input
from hostward.base.net import clean_host
from hostward.base.supervise import running
from hostward.base.text import counted
from hostward.bootstrap import cluster_settings as settings
from hostward.bootstrap.kubeadm import FIRST_V1BETA4
from hostward.cli import changes, output
from hostward.cli.arguments import ClusterName
from hostward.cli.cluster.check import new_check, run_check
from hostward.cli.options import DryRun, Format, NoPrepare, NoWait, Output, Timeout, checked_name
from hostward.cli.shared.installs import (
    judge_install,
    judge_without_network,
    name_on,
    only_host,
    repeat_failed_checks,
    require_pool,
)
from hostward.cli.store import Store
from hostward.cli.waiting import Done, Failed, Verdict, Waiting, follow
from hostward.hub.features.clusters import decide
from hostward.hub.features.pools import selection
from hostward.hub.runtime import subnets
from hostward.hub.runtime.neighbours import MOST_NEIGHBOURS
from hostward.hub.runtime.node_addresses import Neighbours, choose_node_address
from hostward.kube.errors import Forbidden

SMALL = 5
_DEFAULT = KubeadmCluster()
_ONE_HOSTS_ADDRESS = (
    "The endpoint will be the first host's own address, so workers lose the API while that host is down. "
    "An --endpoint that leads to all of the control planes outlives any one host."
)


async def create(
    store: Store,
    name: ClusterName,
    hosts: Annotated[str, Option(metavar="A,B,C", help="Its hosts. The first ones become control planes.")],
    control_planes: Annotated[int, Option(metavar="1|3|5", help="Three outlive the loss of one.")] = 1,
    version: Annotated[
        str | None, Option(help="The Kubernetes release. Default: the stable one, or else the newest registered.")
    ] = None,
    endpoint: Annotated[
        str | None, Option(metavar="HOST[:PORT]", help="Where nodes reach the API. Default: the first host's address.")
    ] = None,
    tunnel: Annotated[bool, Option("--tunnel", help="Reach its API over the hosts' links, as behind NAT.")] = False,
    pod_network: Annotated[str, Option(metavar="default|none|FILE", help="FILE is a manifest to apply.")] = "default",
    pod_subnet: Annotated[str, Option(metavar="CIDR", help="For pods. A node gets a /24.")] = _DEFAULT.pod_subnet,
    service_subnet: Annotated[str, Option(metavar="CIDR", help="For Services.")] = _DEFAULT.service_subnet,
    node_network: Annotated[
        str | None, Option(metavar="CIDR", help="Nodes take their address in it. Default: one that the hosts share.")
    ] = None,
    dedicated: Annotated[
        bool | None,
        Option("--dedicated/--shared", help=f"Keep pods off the control planes. Default: above {SMALL} hosts."),
    ] = None,
    kubeadm_config: Annotated[Path | None, Option(metavar="FILE", help="More of kubeadm's configuration.")] = None,
    kubeadm_patches: Annotated[Path | None, Option(metavar="FOLDER", help="A folder of patches for kubeadm.")] = None,
    pool: Annotated[str, Option(help="The pool that takes the hosts.")] = "default",
    no_prepare: NoPrepare = False,
    protect: Annotated[bool, Option("--protect", help="Keep even `cluster delete` from deleting it.")] = False,
    no_wait: NoWait = False,
    timeout: Timeout = "30m",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Make a new cluster of enrolled hosts, by kubeadm."""
    seconds, names = parse_duration(timeout).total_seconds(), _host_names(hosts, control_planes)
    pod_subnet, service_subnet = pod_subnet.strip(), service_subnet.strip()
    node_network = None if node_network is None else node_network.strip()
    subnets.check_ranges(pod_subnet, service_subnet, node_network)
    network = {"default": PodNetwork.DEFAULT, "none": PodNetwork.NONE}.get(pod_network.lower(), PodNetwork.MANIFEST)
    version, manifest = _version(version), Path(pod_network) if network is PodNetwork.MANIFEST else None
    data = _settings(kubeadm_config, kubeadm_patches, manifest, version)
    secret = replace(changes.data_secret(store, f"{checked_name(name, 'cluster')}-settings", b""), data=data)
    own = KubeadmCluster(
        pod_network=network,
        pod_subnet=pod_subnet,
        service_subnet=service_subnet,
        node_network=node_network,
        dedicated_control_planes=len(names) > max(SMALL, control_planes) if dedicated is None else dedicated,
        settings_secret=secret.name if data else None,
    )
    spec = HostwardClusterSpec(
        kubeadm=own,
        control_plane_endpoint=_endpoint(endpoint),
        access="tunnel" if tunnel else "direct",
        protected=protect or None,
    )
    cluster = HostwardCluster(metadata=ObjectMeta(name=name, namespace=store.namespace), spec=spec)
    each = HostwardMachineSpec(cluster=name, pool=pool, version=version, prepare_host=False if no_prepare else None)
    machines = [_machine(store, each, host, place < control_planes) for place, host in enumerate(names)]
    resources: list[Resource] = [*([secret] if data else []), cluster, *machines]
    missing = await _missing(store, cluster, dict(zip(names, machines, strict=True)))
    if data:
        await changes.check_secret(store, secret)
    risks = await _endpoint_risks(store, cluster, names, control_planes) if cluster in missing else []
    for risk in risks:
        output.warn(risk)
    roles = f"{counted(control_planes, 'control plane')} and {counted(len(names) - control_planes, 'worker')}"
    if await changes.previewed(store, resources, form, f"make cluster {name}, with {roles}"):
        return
    if data:
        await changes.put_secret(store, secret)
    # The hub chooses the nodes' network once a control plane has its host, so the workers must be there by then.
    for resource in sorted(missing, key=lambda each: isinstance(each, HostwardMachine) and each.is_control_plane):
        await store.client.create(resource)
    with output.aside_from(form):
        output.say(f"cluster {name} {'is created' if cluster in missing else 'exists'}, with {roles}")
        if not no_wait:
            await _follow(store, cluster, [machine.name for machine in machines], seconds, " ".join(risks))
    if form is not Format.TEXT:
        output.manifests([await store.find(type(each), each.name) or each for each in (cluster, *machines)], form)


def _host_names(text: str, control_planes: int) -> list[str]:
    names = [checked_name(name, "host") for name in re.split(r"[\s,]+", text.lower()) if name]
    if twice := [name for place, name in enumerate(names) if name in names[:place]]:
        raise InputError(f"--hosts names {twice[0]} twice.")
    if control_planes not in (1, 3, 5):
        raise InputError("--control-planes must be 1, 3 or 5. etcd needs a majority, so an even number gains nothing.")
    if len(names) < control_planes:
        raise InputError(
            f"{counted(control_planes, 'control plane')} need as many hosts, and --hosts has {len(names)}."
        )
    return names


def _version(text: str | None) -> str | None:
    """With none given, the hub chooses: only the hub knows its release source, and whether that can be reached."""
    if text is None:
        return None
    version = clean_version(text)
    if distribution_in(version) != "kubeadm" or minor_of(version) < FIRST_V1BETA4:
        raise InputError(f"The hub makes clusters by kubeadm, of Kubernetes 1.{FIRST_V1BETA4} or newer.")
    return version


def _endpoint(text: str | None) -> Endpoint | None:
    if text is None:
        return None
    found = re.fullmatch(r"(?:https://)?([^:/\s]+)(?::([0-9]{1,5}))?/?", text.strip().lower())
    if not (found and 0 < (port := int(found[2] or API_PORT)) < 2**16):
        raise InputError("--endpoint must be a DNS name or an IPv4 address, with a port if that is not 6443.")
    return Endpoint(host=clean_host(found[1]), port=port)


def _settings(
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


def _machine(store: Store, spec: HostwardMachineSpec, host: str, control_plane: bool) -> HostwardMachine:
    spec = replace(spec, host_selector=only_host(host), role=Role.CONTROL_PLANE if control_plane else Role.WORKER)
    metadata = ObjectMeta(name=name_on(spec.cluster or "", host), namespace=store.namespace)
    return HostwardMachine(metadata=metadata, spec=spec)


async def _missing(store: Store, cluster: HostwardCluster, machines: dict[str, HostwardMachine]) -> list[Resource]:
    """What has yet to be stored. It says at once what would make that wait for ever."""
    own, found = cluster.spec.kubeadm, await store.find(HostwardCluster, cluster.name)
    assert own is not None
    if found and (found.deleting or _settled(found, cluster) != _settled(cluster, cluster)):
        state = "is being deleted" if found.deleting else "exists with other settings"
        add = f"hostward machine create --cluster {found.name}"
        raise InputError(f"Cluster {found.name} {state}. Give another name, or add hosts by: {add}")
    for name in () if found else (cluster.secret_name, cluster.authority_name):
        if await store.find(Secret, name):
            raise InputError(f"The Secret {name} is in the way. Delete it, or give the cluster another name.")
    missing: list[Resource] = [] if found else [cluster]
    hosts = []
    for name, machine in machines.items():
        await require_pool(store, machine.spec.pool)
        if before := await store.find(HostwardMachine, machine.name):
            if before.deleting or (before.spec.cluster, before.spec.role) != (cluster.name, machine.spec.role):
                raise InputError(f"Machine {before.name} exists with other settings, or is being deleted.")
            continue
        with contextlib.suppress(Forbidden):  # then the machine says why it gets no host
            host = await store.require(Host, name, "host")
            is_teams = host.spec.pool is not None and host.spec.pool.key == (store.namespace, machine.spec.pool)
            why = selection.idle_obstacle(host) if is_teams else selection.obstacle(host)
            if why := why or selection.findings_obstacle(host, store.namespace, installs=True):
                raise InputError(f"Host {name} is {why}. See: hostward host show {name}")
            hosts.append(host)
        missing.append(machine)
    if not found and (refusals := _refusals_of_network(own, hosts)):
        raise InputError("\n".join(refusals))
    return missing


async def _endpoint_risks(store: Store, cluster: HostwardCluster, names: list[str], control_planes: int) -> list[str]:
    """Give the hub's warnings about the endpoint while it can still be chosen: it cannot be changed afterwards."""
    try:
        hosts = [await store.require(Host, name, "host") for name in names[:MOST_NEIGHBOURS]]
    except Forbidden:  # a team cannot read a host that it has yet to take
        return [_ONE_HOSTS_ADDRESS] if control_planes > 1 and not cluster.spec.control_plane_endpoint else []
    return decide.predict_endpoint_risks(cluster, hosts, control_planes)


def _refusals_of_network(own: KubeadmCluster, hosts: list[Host]) -> list[str]:
    """Name all that is wrong between the hosts' networks and the new cluster's, since those cannot be changed later."""
    refusals = subnets.refusals_of_new_cluster(hosts, own.pod_subnet, own.service_subnet)
    for host in hosts:
        others = [other.status.facts for other in hosts[:MOST_NEIGHBOURS] if other is not host]
        neighbours = Neighbours(others, node_network=own.node_network or "")
        if not (host.southbound or choose_node_address(host.status.facts, neighbours)):
            refusals.append(subnets.why_no_address(host, neighbours))
    return refusals


def _settled(cluster: HostwardCluster, asked: HostwardCluster) -> object:
    endpoint = asked.spec.control_plane_endpoint and cluster.spec.control_plane_endpoint
    return cluster.spec.kubeadm, cluster.spec.access, endpoint


async def _follow(store: Store, cluster: HostwardCluster, machines: list[str], seconds: float, warned: str) -> None:
    """The cluster is watched throughout, since what blocks it leaves its machines waiting."""
    assert cluster.spec.kubeadm is not None
    said, networkless = {warned}, cluster.spec.kubeadm.pod_network is PodNetwork.NONE
    of_machine = judge_without_network if networkless else judge_install

    def of_cluster(_: str, seen: HostwardCluster | None) -> Verdict:
        if seen is None or seen.deleting:
            return Failed("It was deleted.")
        risk, made = (find_condition(seen.status.conditions, type_) for type_ in (ENDPOINT_AT_RISK, PROVISIONED))
        if risk and risk.status == "True" and risk.message not in said:
            said.add(risk.message)
            output.warn(risk.message)
        return (
            Done()
            if made and made.status == "True"
            else Waiting(made.message if made and made.reason == "Blocked" else "")
        )

    async def watch_cluster() -> None:
        with contextlib.suppress(HostwardError):
            await follow(store, HostwardCluster, [cluster.name], of_cluster, seconds)

    await repeat_failed_checks(store, machines, seconds)
    async with running(watch_cluster()):
        await follow(store, HostwardMachine, machines[:1], of_machine, seconds)
        await follow(store, HostwardMachine, machines[1:], of_machine, seconds)
    await follow(store, HostwardCluster, [cluster.name], of_cluster, seconds)
    if networkless:  # a machine's own check waits for a pod network, but the kubelets can be tested now
        checked = await run_check(store, new_check(cluster, [], patience="1m"), seconds)
        if checked.has_failed:
            raise HostwardError(f"Cluster {cluster.name} does not work.\n{ready_message(checked.status.conditions)}")
        output.say(ready_message(checked.status.conditions))
    up = await store.find(HostwardCluster, cluster.name)
    if up and up.status.version:
        output.say(f"It runs Kubernetes {up.status.version}.")
    output.say(f"Cluster {cluster.name} is up. Next: {cluster.command('kubeconfig', '--file', f'{cluster.name}.conf')}")
