"""Upgrading a node in place, by kubeadm or by a script of the user's own."""

import codecs
import hashlib
from dataclasses import dataclass
from shlex import quote

from hostward.api.releases import Artifact
from hostward.api.upgrades import Kubeadm
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.bootstrap import kubelet, steps
from hostward.wire import link_pb2 as pb

Binaries = tuple[Artifact, ...]

HOME = "/usr/local/lib/hostward-upgrade"
"""Beside the programs that it replaces, since /var may forbid running them."""
SNAPSHOTS = "/var/lib/hostward-upgrade"
NEEDED_MIB = 512
SCRIPT_LIMIT = 1_000_000
DECLINE_STEP = "check that its turn still stands"
"""A task that fails at this step has done nothing."""
_KUBEADM_SECONDS = 30 * 60
_KUBELET_SECONDS = 120


@dataclass(frozen=True)
class Job:
    upgrade: str
    mark: str
    turn: int
    node: str
    version: str
    seconds: int
    control_plane: bool = False
    applies: bool = False
    start_before: int | None = None
    """In Unix time, by the host's clock."""
    adopted_in: str = ""
    """For an adopted node, the folder of its kubelet."""

    @property
    def stage(self) -> str:
        return f"{HOME}/binaries/{self.mark}"


def prepare(job: Job, binaries: Binaries) -> pb.Task:
    """Changes nothing that the node runs."""
    pull = steps.run("fetch the control plane's images", _script(job, "images"), timeout=900, repeatable=True)
    return pb.Task(steps=[*_staging(job, binaries), pull])


def run_kubeadm(job: Job, binaries: Binaries, options: Kubeadm) -> pb.Task:
    """The files are checked again, since they may have waited for days."""
    if job.applies:
        keep = _step("save a snapshot of etcd", _script(job, "snapshot", snapshots=SNAPSHOTS))
        keep.undo.add(directory=pb.Directory(path=SNAPSHOTS))
        kept = [keep]
    else:
        kept = [] if job.control_plane else [_step("keep the old binaries", _script(job, "keep"))]
    verb = "apply" if job.applies else "node"
    flags = {"verb": verb, "patches": options.patches or "", "ignored": ",".join(options.ignore_preflight_errors)}
    script = _script(job, "kubeadm", **flags, patient="" if job.control_plane else "yes")
    # On a control plane that was cut off half way, a person should look before it is run again.
    kubeadm = steps.run(f"kubeadm upgrade {verb}", script, timeout=_KUBEADM_SECONDS, repeatable=not job.control_plane)
    names = " ".join(artifact.name for artifact in binaries)
    switch = _step("start the new kubelet", _script(job, "kubelet", "switch", programs=names))
    if not job.adopted_in:  # letting go of that node must not downgrade it
        switch.undo.extend(pb.Undo(file=f"{kubelet.BIN}/{artifact.name}") for artifact in binaries)
    return pb.Task(steps=[_window(job), *_staging(job, binaries), *kept, kubeadm, switch])


def roll_back(job: Job) -> pb.Task:
    return pb.Task(steps=[_step("put the old binaries back", _script(job, "kubelet", "roll-back"))])


def run_script(job: Job, script: bytes, *, reboot: bool) -> pb.Task:
    path = f"{HOME}/scripts/{job.upgrade[:100]}-{job.mark}-{job.turn}"
    name = f"keep the script (sha256 {hashlib.sha256(script).hexdigest()[:12]})"
    keep = pb.Step(name=name, repeatable=True, write_file=pb.WriteFile(path=path, content=script, mode=0o700))
    variables = {"UPGRADE": job.upgrade, "NODE": job.node, "TARGET_VERSION": job.version}
    variables["CONTROL_PLANE"] = str(job.control_plane).lower()
    text = "".join(f"export HOSTWARD_{name}={quote(value)}\n" for name, value in variables.items())
    text += f"exec {'' if script.startswith(b'#!') else '/bin/sh '}{quote(path)}\n"
    task = pb.Task(steps=[_window(job), keep, steps.run("run the script", text, timeout=job.seconds, repeatable=False)])
    if reboot:
        task.steps.add(name="reboot", timeout_seconds=_KUBEADM_SECONDS, reboot=pb.Reboot())
    return task


def declined(why: str) -> pb.Task:
    return pb.Task(steps=[_step(DECLINE_STEP, f"echo {quote(why)}; exit 1")])


def clean_script(data: bytes, what: str) -> bytes:
    """A mark or a carriage return would break its first line. One that has neither is left alone: it may carry data."""
    if len(data) > SCRIPT_LIMIT:
        raise InputError(f"{what} is larger than the limit of {SCRIPT_LIMIT:,} bytes.")
    marked = data.startswith((codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    if marked or b"\r" in data.lstrip(b"\n").partition(b"\n")[0]:
        data = decode_text(data, what).encode()
    if not data.strip():
        raise InputError(f"{what} is empty.")
    if b"\0" in data.partition(b"\n")[0]:
        raise InputError(f"{what} is not a script. Save it as UTF-8 text.")
    return data.lstrip() if data.lstrip().startswith(b"#!") else data


def _window(job: Job) -> pb.Step:
    late = f'[ "$(date +%s)" -lt {job.start_before} ] || {{ echo "The window had closed."; exit 1; }}'
    return _step(DECLINE_STEP, ":" if job.start_before is None else late)


def _staging(job: Job, binaries: Binaries) -> list[pb.Step]:
    room = _step("check the host", _script(job, "room", needed=str(NEEDED_MIB)))
    room.undo.add(directory=pb.Directory(path=HOME))
    downloads = [kubelet.download(artifact, f"{job.stage}/{artifact.name}", 0o755) for artifact in binaries]
    return [room, *downloads, _step("try the new binaries", _script(job, "try"))]


def _step(name: str, script: str) -> pb.Step:
    return steps.run(name, script, timeout=600, repeatable=True)


def _script(job: Job, *names: str, **more: str) -> str:
    wait = str(max(5, min(_KUBELET_SECONDS, job.seconds // 2)))
    given = {"version": job.version, "stage": job.stage, "mark": job.mark, "wait": wait}
    given["bin"] = job.adopted_in or kubelet.BIN
    return steps.script(*(f"upgrade/{name}.sh" for name in names), **given, **more)
