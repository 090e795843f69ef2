"""The steps that end a clean-up: a wipe, if one was asked for, and the examination of the host itself."""

from shlex import quote

from hostward.api.hosts import Findings
from hostward.api.machines import Adopted
from hostward.bootstrap import adoption, steps
from hostward.bootstrap.cloud_config.host_scripts import NOTES
from hostward.wire import examination
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import LISTED_LIMIT

_LEDGER = "/var/lib/hostward-access"
_SSH_KEYS = "/etc/ssh/hostward-keys"


def examine(*, advice_if_node: str = "") -> pb.Step:
    """Make the step that prints what it finds. With `advice_if_node`, a node fails the step, which then prints that."""
    script = _script(
        "volumes.sh",
        "report.sh",
        most=str(LISTED_LIMIT),
        ledger=_LEDGER,
        ssh_keys=_SSH_KEYS,
        cloud_config_notes=NOTES,
        node_must_be_gone=advice_if_node,
    )
    return steps.run("examine the host", script, timeout=600, repeatable=True)


def findings_in(output: str) -> Findings:
    """Read what the step of `examine` has printed."""

    def found(sort: str) -> tuple[str, ...]:
        start = f"Found {sort}: "
        lines = [line for line in output.split("\n") if line.startswith(start)]
        return tuple(line.removeprefix(start)[:300] for line in lines[:LISTED_LIMIT])

    return Findings(node=found("node"), volumes=found("volume"), accounts=found("account"))


def wipe_volumes() -> pb.Step:
    return steps.run("wipe the volumes", _script("volumes.sh", "wipe-volumes.sh"), timeout=3600, repeatable=True)


def wipe_any_node() -> pb.Step:
    """Make the step that removes whichever node the host has from its distribution's usual folders."""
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


def _script(*names: str, **variables: str) -> str:
    return steps.script(
        *(f"examination/{name}" for name in ("node.sh", *names)),
        node_keys=" ".join(examination.NODE_KEYS),
        kubelet_programs=" ".join(examination.KUBELET_PROGRAMS),
        kubelet_port=str(examination.KUBELET_PORT),
        notes=examination.VOLUME_NOTES,
        notes_format=str(examination.VOLUME_NOTES_FORMAT),
        provisioner_folders=" ".join(examination.PROVISIONER_FOLDERS),
        system_paths=" ".join(examination.SYSTEM_PATHS),
        shared_folders=" ".join(examination.SHARED_FOLDERS),
        network_file_systems=" ".join(examination.NETWORK_FILE_SYSTEMS),
        **variables,
    )
