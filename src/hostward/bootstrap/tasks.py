"""Whole tasks: an install from either source, and the clean-up that serves for both."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from hostward.bootstrap import distributions, kubeadm, kubelet, rancher, shutdown, steps
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.distributions import KUBEADM
from hostward.wire import link_pb2 as pb

_EXTERNAL_ETCD = re.compile(r"^[ \t]++external:", re.MULTILINE)


def install(
    node: kubelet.Kubelet, source: kubeadm.Join | CloudConfig, *, again: bool, timeout: int | None = None
) -> pb.Task:
    """A further attempt first undoes the one before, so it starts from the same host as the first did."""
    if isinstance(source, kubeadm.Join):
        config = CloudConfig(kubeadm.join(node, source), [source.token, source.token.partition(".")[2]])
        join, folders = source, list(kubelet.FOLDERS)
    else:
        config, join, folders = source, None, [*kubelet.FOLDERS, kubelet.ETCD]
    distribution = distributions.distribution_of(config)
    control_plane = distribution == KUBEADM and distributions.is_kubeadm_control_plane(config)
    if distribution == KUBEADM:
        preparation = kubelet.install(node, set_provider_id=not distributions.names_provider_id(config))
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
    first.append(_preflight(node, join, config, distribution, control_plane))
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


def clean_up() -> pb.Task:
    return pb.Task(steps=[_revert("undo the install", ends_claim=True)], preempts=True)


def may_start_node(step_name: str) -> bool:
    return step_name in (kubeadm.JOIN_STEP, "runcmd")


def _revert(name: str, *, ends_claim: bool = False) -> pb.Step:
    return pb.Step(name=name, repeatable=True, timeout_seconds=600, revert=pb.Revert(ends_claim=ends_claim))


def _is_within(path: str, folders: Iterable[str]) -> bool:
    return any(map(PurePosixPath(path).is_relative_to, folders))


def _preflight(
    node: kubelet.Kubelet, join: kubeadm.Join | None, config: CloudConfig, distribution: str, control_plane: bool
) -> pb.Step:
    """Cloud-config may itself install a runtime or turn swap off, so only a plain join is asked for those."""
    # A control-plane node that joins learns only from the cluster where etcd runs.
    data = distributions.text_of(config) if control_plane else ""
    local_etcd = "ClusterConfiguration" in data and not _EXTERNAL_ETCD.search(data)
    script = steps.script(
        "preflight.sh",
        distribution=distribution,
        binaries=("/opt" if distribution == distributions.RKE2 else kubelet.BIN) if node.binaries else "",
        version=node.version if node.only_if_missing else "",
        server=join.server if join else "",
        allows_swap="yes" if join and join.allows_swap else "",
        control_plane="yes" if control_plane else "",
        local_etcd="yes" if local_etcd else "",
    )
    return steps.run("preflight", script, timeout=60, repeatable=True)
