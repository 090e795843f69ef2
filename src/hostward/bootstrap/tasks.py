"""Whole tasks: an install from either source, and the clean-up that serves for both."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from hostward.api.machines import Adopted
from hostward.bootstrap import adoption, distributions, kubeadm, kubelet, rancher, runtime, shutdown, steps
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.distributions import KUBEADM
from hostward.wire import link_pb2 as pb

_EXTERNAL_ETCD = re.compile(r"^[ \t]++external:", re.MULTILINE)


def install(
    node: kubelet.Kubelet,
    source: kubeadm.Join | kubeadm.Init | CloudConfig,
    *,
    again: bool,
    timeout: int | None = None,
    prepare: runtime.Runtime | None = None,
) -> pb.Task:
    """A further attempt first undoes the one before, so it starts from the same host as the first did."""
    if isinstance(source, CloudConfig):
        config, built_in, distribution = source, None, distributions.distribution_of(source)
        control_plane = distribution == KUBEADM and distributions.is_kubeadm_control_plane(config)
    else:
        config, built_in, distribution = _compiled(node, source), source, KUBEADM
        control_plane = source.control_plane is not None
    folders = [*kubelet.FOLDERS, *([kubelet.ETCD] if control_plane or not built_in else [])]
    if distribution == KUBEADM:
        preparation = kubelet.install(node, set_provider_id=not distributions.names_provider_id(config))
        if prepare:
            allows_swap = built_in.allows_swap if built_in else _mentions_swap(config)
            preparation += runtime.preparation(prepare, node.version, allows_swap=allows_swap)
        removal = kubelet.removal(control_plane=control_plane)
    else:
        preparation, removal = rancher.install(node, distribution, config), rancher.removal(distribution)
        folders = [*kubelet.FOLDERS, *rancher.FOLDERS]

    # Files alone can start a kubelet that was installed already.
    start = next((index for index, step in enumerate(config.steps) if may_start_node(step.name)), 0)
    # What belongs on a volume that the data mounts has to wait for it, and it is the volume that must be emptied.
    volumes = config.mount_points if start else ()
    on_volumes = [folder for folder in folders if _is_within(folder, volumes)]
    late = [step for step in preparation if _is_within(step.download.path, volumes)]
    before = [*(step for step in preparation if step not in late), *config.steps[:start], *late]
    first = [_revert("undo the last attempt")] if again else []
    first.append(_preflight(node, built_in, config, distribution, control_plane, prepare))
    task = pb.Task(steps=[*first, *before, *config.steps[start:]], secrets=config.secrets, preempts=again)

    if config.steps:
        starter = task.steps[len(first) + len(before)]
        inner = [volume for volume in volumes if volume not in folders and _is_within(volume, folders)]
        starter.undo.extend(kubelet.watch([*on_volumes, *inner]))
        shutdown.guard_logind(starter)
        starter.undo.append(removal)
        starter.timeout_seconds = timeout or starter.timeout_seconds
    # Nothing is on the record until the preflight has passed, so clean-up never harms a node that was there before.
    if changes := task.steps[len(first) :]:
        for index, undo in enumerate(kubelet.watch(folder for folder in folders if folder not in on_volumes)):
            changes[0].undo.insert(index, undo)
    return task


def clean_up(adopted: Adopted | None = None, folders: Sequence[str] = ()) -> pb.Task:
    """`adopted` is a node to remove that is on no record. Folders come last, when nothing writes to them any more."""
    found = [*(adoption.wipe(adopted) if adopted else ()), _revert("undo the install", ends_claim=True)]
    if folders:
        script = steps.script("empty-folders.sh", folders="\n".join(folders))
        found.append(steps.run("empty the folders that were named", script, timeout=3600, repeatable=True))
    return pb.Task(steps=found, preempts=True)


def may_start_node(step_name: str) -> bool:
    return step_name in (kubeadm.JOIN_STEP, kubeadm.INIT_STEP, "runcmd")


def _compiled(node: kubelet.Kubelet, source: kubeadm.Join | kubeadm.Init) -> CloudConfig:
    if isinstance(source, kubeadm.Init):
        return CloudConfig(kubeadm.init(node, source), [])
    return CloudConfig(kubeadm.join(node, source), source.secrets)


def _mentions_swap(config: CloudConfig) -> bool:
    """Such data knows what it wants."""
    return "swap" in distributions.text_of(config).lower()


def _revert(name: str, *, ends_claim: bool = False) -> pb.Step:
    return pb.Step(name=name, repeatable=True, timeout_seconds=600, revert=pb.Revert(ends_claim=ends_claim))


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))


def _preflight(
    node: kubelet.Kubelet,
    built_in: kubeadm.Join | kubeadm.Init | None,
    config: CloudConfig,
    distribution: str,
    control_plane: bool,
    prepare: runtime.Runtime | None,
) -> pb.Step:
    """Cloud-config may itself install a runtime or turn swap off, so only the built-in install is asked for those."""
    # A control-plane node that joins learns only from the cluster where etcd runs.
    data = distributions.text_of(config) if control_plane else ""
    local_etcd = "ClusterConfiguration" in data and not _EXTERNAL_ETCD.search(data)
    script = steps.script(
        "runtime/has.sh",
        "preflight.sh",
        distribution=distribution,
        binaries=("/opt" if distribution == distributions.RKE2 else kubelet.BIN) if node.binaries else "",
        version=node.version if node.only_if_missing else "",
        built_in="yes" if built_in else "",
        tools=" ".join(kubeadm.tools_for(node.version)) if built_in and node.version else "",
        server=built_in.server if isinstance(built_in, kubeadm.Join) else "",
        allows_swap="yes" if built_in and built_in.allows_swap else "",
        prepares="yes" if prepare else "",
        has_artifacts="yes" if prepare and prepare.artifacts else "",
        control_plane="yes" if control_plane else "",
        local_etcd="yes" if local_etcd or (built_in and control_plane) else "",
    )
    # An older agent counts the five minutes for which it waits for the cluster against the limit.
    return steps.run("preflight", script, timeout=360 if isinstance(built_in, kubeadm.Join) else 60, repeatable=True)
