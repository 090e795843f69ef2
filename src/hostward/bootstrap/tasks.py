"""Builds whole tasks: the install, from kubeadm settings or from cloud-config, and the clean-up for both."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import PurePosixPath

from hostward.api.host_facts import Findings
from hostward.api.hosts import HostWipe
from hostward.api.machines import Adopted
from hostward.bootstrap import (
    adoption,
    api_proxy,
    distributions,
    examination,
    kubeadm,
    kubelet,
    node_network,
    preflight,
    rancher,
    runtime,
    shutdown,
    steps,
)
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cluster_settings import Json
from hostward.bootstrap.distributions import KUBEADM
from hostward.bootstrap.node_network import NodeNetwork
from hostward.wire import link_pb2 as pb
from hostward.wire import network_policy
from hostward.wire.api_proxy import Document as ProxyDocument

_EXTERNAL_ETCD = re.compile(r"^[ \t]++external:", re.MULTILINE)
_KUBEADM_BY_PATH = re.compile(r"/kubeadm'?[ \t]+'?(init|join)\b")
_SETS_CGROUPS = re.compile(r"cgroup|containerd(?![/a-z]*\.sock)|cri-?o\b|cri-dockerd|\.sh\b", re.IGNORECASE)
"""Finds data that may itself set up cgroups or the runtime, if only by a script of the host's."""
# The agent journals a step as done when its script ends, and a power cut must not then lose what it has written.
_WRITE_TO_DISK = "trap 'sync -f /etc /var/lib /var/lib/kubelet /usr/local /opt 2>/dev/null || :' EXIT\n"


def install(
    node: kubelet.Kubelet,
    source: kubeadm.Join | kubeadm.Init | CloudConfig,
    *,
    again: bool,
    timeout: int | None = None,
    prepare: runtime.Runtime | None = None,
    network: NodeNetwork = NodeNetwork(),  # noqa: B008 (it is frozen)
    known_causes: Sequence[str] = (),
    kubelet_config: Json | None = None,
    claim: examination.Claim | None = None,
    proxy: ProxyDocument | None = None,
) -> pb.Task:
    """Build the task that installs a node. With `again`, it first undoes the previous attempt.

    With `known_causes` against the host, the preflight fails, and names them along with all that it finds itself.
    `kubelet_config` is that of the cluster which a cloud-config joins, if it could be read.
    `claim` is given for a host whose clean-up will examine it. `proxy` is given for a node that uses the API proxy.
    """
    if isinstance(source, CloudConfig):
        config = source
        built_in = None
        distribution = distributions.distribution_of(source)
        control_plane = distribution == KUBEADM and distributions.is_kubeadm_control_plane(config)
    else:
        config = kubeadm.compile_steps(node, source)
        built_in = source
        distribution = KUBEADM
        control_plane = source.control_plane is not None
    folders = [*kubelet.FOLDERS, *([kubelet.ETCD] if control_plane or not built_in else [])]
    if distribution == KUBEADM:
        set_provider_id = not distributions.names_provider_id(config)
        preparation = kubelet.install(node, set_provider_id=set_provider_id, host_address=network.address)
        if prepare:
            allows_swap = built_in.kubelet.get("failSwapOn") is False if built_in else _mentions_swap(config)
            preparation += runtime.preparation(prepare, node.version, network, allows_swap=allows_swap)
            preparation.append(node_network.open_firewall(network, control_plane=control_plane))
        removal = kubelet.removal(control_plane=control_plane)
    else:
        preparation = rancher.install(node, distribution, config)
        removal = rancher.removal(distribution)
        folders = [*kubelet.FOLDERS, *rancher.FOLDERS]
    if proxy:  # the agent starts it during the downloads
        preparation = [api_proxy.turn_on(proxy), *preparation, api_proxy.wait()]
    preparation.insert(0, kubelet.note_state())
    if claim:
        note_start = examination.note_start(claim, may_run_etcd=kubelet.ETCD in folders)
        registration = kubeadm.registration_in(built_in) if built_in else {}
        note_images = examination.note_images(distribution, str(registration.get("criSocket") or ""), claim.id)
        preparation[0].run.script = note_start + note_images + preparation[0].run.script

    # Files alone can start a kubelet that was installed already.
    start = config.node_start_index or 0
    # What belongs on a volume that the data mounts has to wait for it, and it is the volume that must be emptied.
    volumes = config.mount_points if start else ()
    on_volumes = [folder for folder in folders if _is_within(folder, volumes)]
    late = [step for step in preparation if _is_within(step.download.path, volumes)]
    before = [*(step for step in preparation if step not in late), *config.steps[:start], *late]
    first = [_revert("undo the last attempt")] if again else []
    needs = _needs(node, built_in, config, distribution, control_plane)
    needs = replace(needs, prepares=prepare is not None, brings_runtime=bool(prepare and prepare.artifacts))
    if not built_in:
        is_known = bool(kubelet_config) or "ClusterConfiguration" in distributions.text_of(config)
        checks_cgroups = needs.prepares and is_known and not _SETS_CGROUPS.search(distributions.text_of(config))
        needs = replace(needs, kubelet=kubelet_config or {}, checks_cgroups=checks_cgroups)
    first.append(preflight.step(replace(needs, network=network, known_causes=known_causes)))
    task = pb.Task(steps=[*first, *before, *config.steps[start:]], secrets=config.secrets, preempts=again)

    if config.steps:
        start_step = task.steps[len(first) + len(before)]
        inner = [volume for volume in volumes if volume not in folders and _is_within(volume, folders)]
        start_step.undo.extend(kubelet.watch([*on_volumes, *inner]))
        if distribution == KUBEADM and not built_in and start_step.HasField("run"):
            start_step.run.script = _without_proxy_for_kubeadm(config) + start_step.run.script
        shutdown.guard_logind(start_step)
        start_step.undo.append(removal)
        start_step.timeout_seconds = timeout or start_step.timeout_seconds
    # Nothing is on the record until the preflight has passed, so clean-up never harms a node that was there before.
    if changes := task.steps[len(first) :]:
        for index, undo in enumerate(kubelet.watch(folder for folder in folders if folder not in on_volumes)):
            changes[0].undo.insert(index, undo)
    for step in changes[1:]:  # the first step syncs its own notes
        if step.HasField("run"):
            step.run.script = _WRITE_TO_DISK + step.run.script
    return task


def node_start_step(task: pb.Task, config: CloudConfig) -> int:
    """Return the number, from 1, of the step that starts the node in the task that `install` built from `config`.

    Return 0 if the data has no such step.
    """
    if config.node_start_index is None:
        return 0
    last_steps = config.steps[config.node_start_index :]  # `install` ends the task with these
    return len(task.steps) - len(last_steps) + 1


def preflight_number(attempt: int) -> int:
    """Give the number of the preflight among an install's steps. A later attempt first undoes the one before it."""
    return 1 if attempt == 1 else 2


def clean_up(
    adopted: Adopted | None = None,
    folders: Sequence[str] = (),
    *,
    on_default_network: bool = False,
    wipe: HostWipe | None = None,
    advice_if_node: str = "",
    claim: examination.Claim = examination.Claim(),  # noqa: B008 (it is a tuple)
    named: Findings | None = None,
    history: examination.NodeHistory = examination.NodeHistory(),  # noqa: B008
) -> pb.Task:
    """Undo the install, delete the data that was asked for, and examine the host.

    `adopted` is a node to remove that is on no record. Data goes after the node, when nothing writes to it any more.
    With `advice_if_node`, a node that is still there fails the task. `named` is what was found before.
    """
    middle = [*(adoption.wipe(adopted) if adopted else ()), _revert("undo the install", ends_claim=True)]
    if wipe is HostWipe.NODE_AND_VOLUMES:
        middle.insert(0, examination.wipe_any_node())
    if on_default_network:
        script = steps.script("fallback-pod-network.sh")
        middle.insert(0, steps.run("let the pods be stopped", script, timeout=60, repeatable=True))
    if on_default_network or adopted or wipe is HostWipe.NODE_AND_VOLUMES:
        middle.append(_remove_enforcer())
    is_wipe = bool(adopted) or wipe is HostWipe.NODE_AND_VOLUMES
    if is_wipe:
        middle.append(api_proxy.remove())
    middle.append(examination.remove_images(claim.id, history, is_wipe=is_wipe))
    if folders:
        script = steps.script("empty-folders.sh", folders="\n".join(folders))
        middle.append(steps.run("empty the folders that were named", script, timeout=3600, repeatable=True))
    if wipe is HostWipe.NODE_AND_VOLUMES:
        middle.append(examination.wipe_volumes(named=named))
    elif wipe and claim.team:
        middle.append(examination.wipe_volumes(team=claim.team))
    examine = examination.examine(claim_id=claim.id, advice_if_node=advice_if_node)
    first = examination.note_disks()
    first.run.script = examination.note_runtime(claim.id, history) + first.run.script
    return pb.Task(steps=[first, *middle, examine], preempts=True)


def stop() -> pb.Task:
    """Make a task that changes nothing. Its arrival ends the tasks that came before it."""
    return pb.Task(steps=[steps.run("stop earlier tasks", ":", timeout=60, repeatable=True)], preempts=True)


def _remove_enforcer() -> pb.Step:
    script = steps.script(
        "remove-enforcer.sh",
        unit=network_policy.UNIT,
        folder=str(network_policy.FOLDER),
        runtime_folder=str(network_policy.RUNTIME_FOLDER),
        removal=network_policy.REMOVAL,
    )
    return steps.run("remove the network policy enforcer", script, timeout=120, repeatable=True)


def _mentions_swap(config: CloudConfig) -> bool:
    """Return whether the data deals with swap itself, in which case the install leaves swap alone."""
    return "swap" in distributions.text_of(config).lower()


def _revert(name: str, *, ends_claim: bool = False) -> pb.Step:
    return pb.Step(name=name, repeatable=True, timeout_seconds=600, revert=pb.Revert(ends_claim=ends_claim))


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))


def _without_proxy_for_kubeadm(config: CloudConfig) -> str:
    """Return shell for before the data's commands. If they call kubeadm by its path, none of them gets the proxy."""
    if _KUBEADM_BY_PATH.search(distributions.text_of(config)):
        return steps.script() + "forget_proxy\n"
    return steps.script("host/hide-proxy.sh", common=steps.script()) + "unset common\n"


def _needs(
    node: kubelet.Kubelet,
    built_in: kubeadm.Join | kubeadm.Init | None,
    config: CloudConfig,
    distribution: str,
    control_plane: bool,
) -> preflight.Needs:
    # A control-plane node that joins learns only from the cluster where etcd runs.
    data = distributions.text_of(config) if control_plane else ""
    local_etcd = "ClusterConfiguration" in data and not _EXTERNAL_ETCD.search(data)
    return preflight.Needs(
        distribution=distribution,
        version=node.version,
        binaries=("/opt" if distribution == distributions.RKE2 else kubelet.BIN) if node.binaries else "",
        only_if_missing=node.only_if_missing,
        built_in=built_in is not None,
        control_plane=control_plane,
        local_etcd=local_etcd or (built_in is not None and control_plane),
        servers=built_in.servers_to_reach if isinstance(built_in, kubeadm.Join) else (),
        starts_cluster=isinstance(built_in, kubeadm.Init),
        kubelet=built_in.kubelet if built_in else {},
        cluster=built_in.configuration if built_in else {},
        registration=kubeadm.registration_in(built_in) if built_in else {},
    )
