"""Builds the steps that install a release's kubelet and kubeadm, and the undo entries that remove the node."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from hostward.api.releases import Artifact
from hostward.bootstrap import steps
from hostward.wire import link_pb2 as pb

OLDEST_KUBELET = 3
"""By how many minor versions a kubelet may be behind its API server."""
BIN = "/usr/local/bin"
DOWNLOAD_TIMEOUT = 15 * 60

FOLDERS = (
    *("/etc/kubernetes", "/var/lib/kubelet", "/etc/cni", "/etc/cni/net.d", "/var/lib/cni"),
    *("/var/log/pods", "/var/log/containers", "/run/cluster-api", "/usr/libexec/kubernetes"),
)
ETCD = "/var/lib/etcd"
_UNIT = """\
[Unit]
Description=Kubernetes node agent, installed by Hostward
Wants=network-online.target
After=network-online.target containerd.service crio.service
StartLimitIntervalSec=0

[Service]
ExecStart={kubelet}
Restart=always
RestartSec=5

[Install]
WantedBy=multi-user.target
"""
# The drop-in has the same name as the one in kubeadm's packages, and so hides it. Later flags win, so kubeadm's and the
# operator's flags come after Hostward's.
_DROP_IN = """\
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
EnvironmentFile=-/etc/sysconfig/kubelet
ExecStartPre=-/bin/sh {set_resolver}
ExecStart=
ExecStart={kubelet} --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf {flags} $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
"""
_NO_RESOLVER = "192.0.2.53"
"""An address that is reserved for examples, so that nothing answers there."""
_SET_RESOLVER = "/etc/kubernetes/hostward-resolver.sh"
# The mark says that Hostward enabled the kubelet. A packaged kubelet that was already enabled stays enabled.
_MARK = "/etc/kubernetes/.enabled-by-hostward"
_ENABLE = f"""\
mkdir -p /etc/kubernetes/manifests
relabel {BIN}/kubelet {BIN}/kubeadm {BIN}/kubectl /etc/systemd/system/kubelet.service* /etc/kubernetes
systemctl is-enabled --quiet kubelet.service || : >{_MARK}
systemctl enable kubelet.service
"""
_DISABLE = f"[ ! -e {_MARK} ] || systemctl disable --no-reload kubelet.service 2>/dev/null; exit 0"


@dataclass(frozen=True)
class Kubelet:
    """The kubelet to install, and the identity of its node."""

    node_name: str
    version: str
    binaries: tuple[Artifact, ...]
    """The files to download. There are none if the host or its cloud-config supplies the programs."""
    provider_id: str
    address: str
    """The value of `--node-ip`. It is empty if the kubelet finds the right address by itself."""
    only_if_missing: bool = False
    """A host that has this version's programs already keeps them and uses them."""


def install(kubelet: Kubelet, *, set_provider_id: bool, host_address: str) -> list[pb.Step]:
    """Build the steps that install and enable the kubelet.

    Without `set_provider_id`, the flag is left out, because it would override a provider id in the kubelet's
    configuration.
    """
    if not kubelet.binaries:
        return []
    flags = f"--provider-id={kubelet.provider_id}" if set_provider_id else ""
    if kubelet.address:
        flags += f" --node-ip={kubelet.address}"
    program = "kubelet" if kubelet.only_if_missing else f"{BIN}/kubelet"  # systemd looks for a bare name, in BIN first
    unit = steps.write("/etc/systemd/system/kubelet.service", _UNIT.format(kubelet=program))
    if kubelet.only_if_missing:
        unit.unless = "systemctl cat kubelet.service >/dev/null 2>&1"
    drop_in = _DROP_IN.format(kubelet=program, flags=flags, set_resolver=_SET_RESOLVER)
    set_resolver = steps.script("host/resolver.sh", "host/set-resolver.sh", address=host_address or _NO_RESOLVER)
    unit.undo.add(script=pb.UndoScript(name="the kubelet's unit", run="systemctl daemon-reload"))
    disable = pb.UndoScript(name="the kubelet's start at boot", run=_DISABLE)
    return [
        *_downloads(kubelet),
        unit,
        steps.write(_SET_RESOLVER, set_resolver),
        steps.write("/etc/systemd/system/kubelet.service.d/10-kubeadm.conf", drop_in),
        steps.run(
            "enable the kubelet",
            steps.script() + _ENABLE,
            timeout=120,
            repeatable=True,
            undo=[pb.Undo(script=disable)],
        ),
    ]


def watch(folders: Iterable[str]) -> list[pb.Undo]:
    """Build the undo entries that empty a node's folders.

    A check keeps them from being emptied under a running node.
    """
    watched = [pb.Undo(directory=pb.Directory(path=path, only_if_empty=path == ETCD)) for path in folders]
    return [*watched, pb.Undo(script=pb.UndoScript(check=steps.script("check-no-node-runs.sh")))] if watched else []


def note_state() -> pb.Step:
    """Build the step that notes the kernel's settings, which a node changes. Clean-up puts them back."""
    notes = "/var/lib/hostward-node-state"
    restore = steps.script("host/pod-networks.sh", "host/restore-state.sh", notes=notes)
    undo = pb.Undo(script=pb.UndoScript(name="the node's kernel settings and packet filter rules", run=restore))
    script = steps.script("host/note-state.sh", notes=notes)
    return steps.run("note the kernel's settings", script, timeout=120, repeatable=True, undo=[undo])


def removal(*, control_plane: bool) -> pb.Undo:
    """Build the undo entry that stops the kubelet and removes its pods."""
    parts = ("runtime/detect.sh", "end-pods.sh", "remove-node.sh")
    run = steps.script(*(("leave-etcd.sh", *parts, "remove-control-plane.sh") if control_plane else parts))
    check = steps.script("check-no-node-runs.sh", "check-node-gone.sh")
    return pb.Undo(script=pb.UndoScript(name="the kubelet and its pods", run=run, check=check))


def download(artifact: Artifact, path: str, mode: int) -> pb.Step:
    """Build the step that downloads one file of a release."""
    action = pb.Download(path=path, url=artifact.url, sha256=artifact.sha256, mode=mode)
    return pb.Step(name=f"download {artifact.name}", repeatable=True, timeout_seconds=DOWNLOAD_TIMEOUT, download=action)


def _downloads(kubelet: Kubelet) -> Iterator[pb.Step]:
    """Yield the downloads. kubectl is first, because it is fetched only if kubeadm or the kubelet is still missing."""
    has = {"kubeadm": "has_version kubeadm version -o short", "kubelet": "has_version kubelet --version"}
    for artifact in sorted(kubelet.binaries, key=lambda artifact: artifact.name in has):
        step = download(artifact, f"{BIN}/{artifact.name}", 0o755)
        if kubelet.only_if_missing:
            step.unless = steps.script(version=kubelet.version) + has.get(artifact.name, " && ".join(has.values()))
        yield step
