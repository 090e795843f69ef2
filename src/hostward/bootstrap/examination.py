"""Builds the steps that examine and wipe a host at a clean-up, and that record what those steps need to know."""

import re
from collections.abc import Sequence
from shlex import quote
from typing import NamedTuple

from hostward.api.host_facts import Findings
from hostward.api.machines import Adopted
from hostward.api.tasks import HostTask
from hostward.bootstrap import adoption, steps
from hostward.bootstrap.cloud_config.host_scripts import NOTES
from hostward.bootstrap.distributions import KUBEADM
from hostward.wire import examination
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import LISTED_LIMIT

_LEDGER = "/var/lib/hostward-access"
_RECORD = "/var/lib/hostward/record"
_SSH_KEYS = "/etc/ssh/hostward-keys"
_MORE_VOLUMES = re.compile(r"^Found more volumes: (\d{1,9})$", re.MULTILINE)
_SCAN_SECONDS = 30


class Claim(NamedTuple):
    """The claim under which a host is installed, and its team."""

    id: str = ""
    team: str = ""


class NodeHistory(NamedTuple):
    """What the hub knows of a host's nodes, which the host itself may no longer show."""

    distribution: str = ""
    """That of the claim's node, or empty if no node is known to have started."""
    images_left: Sequence[str] = ()
    """The sockets of the runtimes in which earlier clean-ups have left the team's images."""


_NO_HISTORY = NodeHistory()


def note_start(claim: Claim, *, may_run_etcd: bool) -> str:
    """Return shell that notes the start of an install, by which a clean-up tells the team's files from older ones."""
    script = _script(
        "volumes.sh",
        "note-start.sh",
        claim=claim.id,
        team=claim.team,
        may_run_etcd="yes" if may_run_etcd else "",
        system_trees=" ".join(examination.SYSTEM_TREES),
        scan_seconds=str(_SCAN_SECONDS),
    )
    return f"sh -c {quote(script)} || exit\n"


def note_images(distribution: str = KUBEADM, cri_socket: str = "", claim_id: str = "") -> str:
    """Return shell that lists containerd's images before an install, so that a clean-up can remove the newer ones.

    `cri_socket` is the runtime that kubeadm's configuration names, if it names one.
    """
    names = ("runtime/detect.sh", "examination/images.sh", "examination/note-images.sh")
    script = steps.script(
        *names,
        notes=examination.VOLUME_NOTES,
        claim=claim_id,
        ctr_timeout="60s",
        distribution=distribution,
        cri_socket=cri_socket,
    )
    return f"sh -c {quote(script)} || exit\n"


def note_runtime(claim_id: str = "", history: NodeHistory = _NO_HISTORY) -> str:
    """Return shell that notes which runtime the node uses. It must run before a clean-up removes the node."""
    script = _images_script("note-runtime.sh", claim_id, history, record=_RECORD)
    return f"sh -c {quote(script)} || exit\n"


def remove_images(claim_id: str = "", history: NodeHistory = _NO_HISTORY, *, is_wipe: bool = False) -> pb.Step:
    """Build the step that removes the images which containerd has gained since the install, if the node used it.

    This is not on the install's undo record, because a retry must keep the images that someone has loaded for it.
    With `is_wipe`, all pulled images go if nothing tells the team's from older ones.
    """
    script = _images_script(
        "remove-images.sh",
        claim_id,
        history,
        ctr_timeout="25m",
        left_earlier="\n".join(history.images_left),
        is_wipe="yes" if is_wipe else "",
    )
    return steps.run("remove the team's images", script, timeout=1800, repeatable=True)


def _images_script(name: str, claim_id: str, history: NodeHistory, **variables: str) -> str:
    script = _script("images.sh", name, claim=claim_id, known_node=history.distribution, **variables)
    return steps.script("runtime/detect.sh") + script


def note_disks() -> pb.Step:
    """Build the step that records which disks the volumes are on, before the clean-up unmounts any."""
    return steps.run("note the volumes' disks", _script("volumes.sh", "note-disks.sh"), timeout=600, repeatable=True)


def examine(*, claim_id: str = "", advice_if_node: str = "") -> pb.Step:
    """Build the step that prints what it finds. With `advice_if_node`, a node fails the step with that advice."""
    script = _script(
        "volumes.sh",
        "images.sh",
        "report.sh",
        claim=claim_id,
        most=str(LISTED_LIMIT),
        ledger=_LEDGER,
        ssh_keys=_SSH_KEYS,
        cloud_config_notes=NOTES,
        node_must_be_gone=advice_if_node,
    )
    return steps.run("examine the host", _with_own_mounts(script), timeout=600, repeatable=True)


def findings_of(clean_up: HostTask) -> Findings:
    """Read what a finished clean-up found on its host. The examination is its last step."""
    return findings_in(clean_up.status.steps[-1].output if clean_up.status.steps else "")


def findings_in(output: str) -> Findings:
    """Read what the step of `examine` has printed."""

    def found(sort: str) -> tuple[str, ...]:
        start = f"Found {sort}: "
        lines = [line for line in output.split("\n") if line.startswith(start)]
        return tuple(line.removeprefix(start)[:300] for line in lines[:LISTED_LIMIT])

    more = _MORE_VOLUMES.search(output)
    more_volumes = int(more[1]) if more else 0
    return Findings(
        node=found("node"),
        volumes=found("volume"),
        more_volumes=more_volumes,
        accounts=found("account"),
        images=found("images"),
    )


def wipe_volumes(*, team: str = "", named: Findings | None = None) -> pb.Step:
    """With `team`, delete only the files that it made. `named` is what the person who asked for the wipe was shown."""
    etcd_was_named = "yes" if named and examination.ETCD_MEMBER in named.volumes else ""
    script = _script("volumes.sh", "wipe-volumes.sh", team=team, etcd_was_named=etcd_was_named)
    return steps.run("wipe the volumes", _with_own_mounts(script), timeout=3600, repeatable=True)


def wipe_any_node() -> pb.Step:
    """Build the step that removes whichever node the host has from its distribution's usual folders."""
    script = _script() + "case $(distribution_of_node) in\n"
    nodes = (
        Adopted(distribution="kubeadm"),
        Adopted(distribution="k3s", paths={"data": "/var/lib/rancher/k3s"}),
        Adopted(distribution="rke2", paths={"data": "/var/lib/rancher/rke2"}),
    )
    for node in nodes:
        # Each part gets a shell of its own, as it does when it is a step.
        parts = (f"(eval {quote(step.run.script)})" for step in adoption.wipe(node))
        script += f"{node.distribution}) {' && '.join(parts)} ;;\n"
    return steps.run("remove the node", f"{script}esac\n", timeout=1800, repeatable=True)


def _with_own_mounts(script: str) -> str:
    """Run a script in its own mount namespace, so that a disk which it mounts is hidden and cannot stay mounted."""
    return (
        f"script={quote(script)}\n"
        'if unshare --mount true 2>/dev/null; then exec env may_mount=yes unshare --mount sh -c "$script"; fi\n'
        'may_mount= && eval "$script"\n'
    )


def _script(*names: str, **variables: str) -> str:
    return steps.script(
        *(f"examination/{name}" for name in ("node.sh", "mounts.sh", *names)),
        node_keys=" ".join(examination.NODE_KEYS),
        kubelet_programs=" ".join(examination.KUBELET_PROGRAMS),
        kubelet_port=str(examination.KUBELET_PORT),
        notes=examination.VOLUME_NOTES,
        notes_format=str(examination.VOLUME_NOTES_FORMAT),
        provisioner_folders=" ".join(examination.PROVISIONER_FOLDERS),
        system_paths=" ".join(examination.SYSTEM_PATHS),
        shared_folders=" ".join(examination.SHARED_FOLDERS),
        network_file_systems=" ".join(examination.NETWORK_FILE_SYSTEMS),
        local_file_systems=" ".join(examination.LOCAL_FILE_SYSTEMS),
        etcd_member=examination.ETCD_MEMBER,
        etcd_snapshots=examination.ETCD_SNAPSHOTS,
        **variables,
    )
