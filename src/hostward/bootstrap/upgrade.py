"""Builds the tasks that upgrade a node in place, with kubeadm or with a script of the user's own."""

import codecs
import hashlib
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from shlex import quote
from typing import Any

from hostward.api.releases import Artifact, minor_of
from hostward.api.upgrades import Kubeadm
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.bootstrap import kubelet, steps
from hostward.bootstrap.cluster_settings import dump_config
from hostward.wire import link_pb2 as pb
from hostward.wire.examination import ETCD_SNAPSHOTS

Binaries = tuple[Artifact, ...]

HOME = "/usr/local/lib/hostward-upgrade"
"""The folder for staged files. It is beside the programs that they replace, because /var may be mounted noexec."""
SNAPSHOTS = ETCD_SNAPSHOTS
NEEDED_MIB = 512
SCRIPT_LIMIT = 1_000_000
PRECONDITION_STEP = 1
"""The number of the step in which a host may decline an upgrade's task. A task that ends there has changed nothing."""
_PRECONDITION_NAME = "check that the upgrade may begin"
FIRST_TO_REFUSE_CGROUP_V1 = 35
FIRST_TO_NEED_CONTAINERD_2 = 38
FAILS_WITH_NO_KUBELET_FLAGS = "v1.35.0"
_LAST_TO_REMOVE_PAUSE_FLAG = 35
_RUNTIME_MIB = 256
_RUNTIME_PARTS = ("replace-file", "runtime", "runtime-restore")
_OWNS = {"containerd": "owns_containerd", "runc": "owns_runc", "cni-plugins": "owns_plugins"}
"""For each artifact of a runtime, the shell function that says whether Hostward installed it on this host."""
_KUBEADM_SECONDS = 30 * 60
_KUBELET_SECONDS = 120


@dataclass(frozen=True)
class Job:
    """One node's part in an upgrade."""

    upgrade: str
    run_id: str
    try_number: int
    node: str
    version: str
    seconds: int
    control_plane: bool = False
    applies: bool = False
    start_before: int | None = None
    """The end of the maintenance window, in Unix time by the host's clock."""
    adopted_in: str = ""
    """For an adopted node, the folder of its kubelet."""

    @property
    def stage(self) -> str:
        return f"{HOME}/binaries/{self.run_id}"


@dataclass(frozen=True)
class Cluster:
    """What the hub has read from the cluster, for the host's own checks. It is empty if that could not be read."""

    configuration: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """kubeadm's ClusterConfiguration."""
    addons: Collection[str] = ()
    """Which of kube-proxy and coredns it has."""
    allows_cgroup_v1: bool = False
    """Whether its kubelets' configuration has `failCgroupV1: false`."""

    def setting(self, *path: str) -> object:
        """Return a field of the configuration, or None."""
        value: object = self.configuration
        for name in path:
            value = value.get(name) if isinstance(value, Mapping) else None
        return value

    def keeps_cgroup_v1(self, options: Kubeadm | None) -> bool:
        """Whether both the kubelet and kubeadm have been told to accept cgroup v1."""
        ignored = {name.lower() for name in (options or Kubeadm()).ignore_preflight_errors}
        return self.allows_cgroup_v1 and bool(ignored & {"systemverification", "all"})


@dataclass(frozen=True)
class Recipe:
    """Everything that an upgrade with kubeadm needs on one node."""

    binaries: Binaries
    runtime: Binaries = ()
    options: Kubeadm = field(default_factory=Kubeadm)
    cluster: Cluster = field(default_factory=Cluster)
    discards_edits: bool = False

    @property
    def runtime_id(self) -> str:
        """An id that distinguishes this runtime from another that a host has staged.

        It is empty if there is no runtime.
        """
        return "".join(artifact.sha256[:16] for artifact in self.runtime)


def prepare(job: Job, recipe: Recipe) -> pb.Task:
    """Build the task that fetches and checks all that the node's upgrade needs.

    It changes nothing that the node runs.
    """
    minor, cluster = minor_of(job.version), recipe.cluster
    needs = {
        "refuses_cgroup_v1": minor >= FIRST_TO_REFUSE_CGROUP_V1 and not cluster.keeps_cgroup_v1(recipe.options),
        "needs_containerd_2": minor >= FIRST_TO_NEED_CONTAINERD_2,
        "needs_kubelet_flags": job.version == FAILS_WITH_NO_KUBELET_FLAGS,
    }
    given = {name: "yes" if is_needed else "" for name, is_needed in needs.items()}
    requirements = _with_config(job, recipe, "runtime", "requirements", **given)
    images = _with_config(job, recipe, "images", needed="|".join(("pause", *cluster.addons)))
    return pb.Task(
        steps=[
            *_staging_steps(job, recipe),
            _step("check what the new version needs", requirements),
            _compare_static_pods(job, recipe),
            steps.run("fetch the images", images, timeout=_KUBEADM_SECONDS, repeatable=True),
        ]
    )


def run_kubeadm(job: Job, recipe: Recipe) -> pb.Task:
    """Build the task that upgrades the node.

    It checks the files and the static pods again, since the node may have waited for days.
    """
    binaries, options = recipe.binaries, recipe.options
    kept = (
        [_compare_static_pods(job, recipe)]
        if job.control_plane
        else [_step("keep the old binaries", _script(job, "save-binaries"))]
    )
    if job.applies:
        snapshot = _step("save a snapshot of etcd", _script(job, "snapshot", snapshots=SNAPSHOTS))
        snapshot.undo.add(directory=pb.Directory(path=SNAPSHOTS))
        kept.append(snapshot)
    # It comes before kubeadm, whose preflight may refuse the old runtime.
    runtime = _step("update the runtime", _script(job, *_RUNTIME_PARTS, "runtime-switch", runtime_id=recipe.runtime_id))
    verb = "apply" if job.applies else "node"
    flags = {"verb": verb, "patches": options.patches or "", "ignored": ",".join(_ignored_checks(job, options))}
    flags["drops_pause_flag"] = "yes" if minor_of(job.version) > _LAST_TO_REMOVE_PAUSE_FLAG else ""
    script = _script(job, "kubeadm", **flags, patient="" if job.control_plane else "yes")
    # On a control plane that was cut off half way, a person should look before it is run again.
    kubeadm = steps.run(f"kubeadm upgrade {verb}", script, timeout=_KUBEADM_SECONDS, repeatable=not job.control_plane)
    names = " ".join(artifact.name for artifact in binaries)
    switch = _step("start the new kubelet", _script(job, "replace-file", "kubelet", "switch", programs=names))
    if not job.adopted_in:  # letting go of that node must not downgrade it
        switch.undo.extend(pb.Undo(file=f"{kubelet.BIN}/{artifact.name}") for artifact in binaries)
    return pb.Task(steps=[_check_window(job), *_staging_steps(job, recipe), *kept, runtime, kubeadm, switch])


def _ignored_checks(job: Job, options: Kubeadm) -> tuple[str, ...]:
    """Return the preflight checks of kubeadm's that are only to warn.

    CreateJob gives a pod 15 seconds on some worker, just as the drain has sent the workers new pods to start. The hub
    has made a patient test of its own by then.
    """
    asked = options.ignore_preflight_errors
    if not job.applies or "all" in map(str.lower, asked):  # kubeadm refuses any name beside `all`
        return asked
    return (*asked, "CreateJob")


def roll_back(job: Job) -> pb.Task:
    """Build the task that restores the node's previous binaries and runtime."""
    return pb.Task(steps=[_step("put the old binaries back", _script(job, *_RUNTIME_PARTS, "kubelet", "roll-back"))])


def run_script(job: Job, script: bytes, *, reboot: bool) -> pb.Task:
    """Build the task that runs the user's upgrade script, and then reboots the host if asked to."""
    path = f"{HOME}/scripts/{job.upgrade[:100]}-{job.run_id}-{job.try_number}"
    name = f"keep the script (sha256 {hashlib.sha256(script).hexdigest()[:12]})"
    keep = pb.Step(name=name, repeatable=True, write_file=pb.WriteFile(path=path, content=script, mode=0o700))
    variables = {"UPGRADE": job.upgrade, "NODE": job.node, "TARGET_VERSION": job.version}
    variables["CONTROL_PLANE"] = str(job.control_plane).lower()
    text = "".join(f"export HOSTWARD_{name}={quote(value)}\n" for name, value in variables.items())
    text += f"exec {'' if script.startswith(b'#!') else '/bin/sh '}{quote(path)}\n"
    task = pb.Task(
        steps=[_check_window(job), keep, steps.run("run the script", text, timeout=job.seconds, repeatable=False)]
    )
    if reboot:
        task.steps.add(name="reboot", timeout_seconds=_KUBEADM_SECONDS, reboot=pb.Reboot())
    return task


def declined(why: str) -> pb.Task:
    """Build a task that changes nothing and fails with this message."""
    return pb.Task(steps=[_step(_PRECONDITION_NAME, f"echo {quote(why)}; exit 1")])


def clean_script(data: bytes, what: str) -> bytes:
    """Check a user's script, and remove a byte order mark or carriage returns that would break its first line.

    A script with neither is left alone, because it may carry binary data.
    """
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


def _check_window(job: Job) -> pb.Step:
    late = f'[ "$(date +%s)" -lt {job.start_before} ] || {{ echo "The window had closed."; exit 1; }}'
    return _step(_PRECONDITION_NAME, ":" if job.start_before is None else late)


def _staging_steps(job: Job, recipe: Recipe) -> list[pb.Step]:
    needs = {"needed": str(NEEDED_MIB), "runtime_needs": str(_RUNTIME_MIB if recipe.runtime else 0)}
    check_host = _step("check the host", _script(job, "runtime", "check-host", **needs))
    check_host.undo.add(directory=pb.Directory(path=HOME))
    found = [check_host, *(kubelet.download(each, f"{job.stage}/{each.name}", 0o755) for each in recipe.binaries)]
    found.append(_step("try the new binaries", _script(job, "test-binaries")))
    ownership = _script(job, "runtime", runtime_id=recipe.runtime_id)
    for artifact in recipe.runtime:
        download = kubelet.download(artifact, f"{job.stage}/runtime/{artifact.name}.download", 0o755)
        download.unless = ownership + f"is_staged || ! {_OWNS[artifact.name]}"
        found.append(download)
    if recipe.runtime:
        unpack = _script(job, "runtime", "runtime-stage", runtime_id=recipe.runtime_id)
        found.append(_step("try the new runtime", unpack))
    return found


def _compare_static_pods(job: Job, recipe: Recipe) -> pb.Step:
    discards = "yes" if recipe.discards_edits else ""
    return _step("compare the static pods", _with_config(job, recipe, "edits", discards=discards))


def _with_config(job: Job, recipe: Recipe, *names: str, **more: str) -> str:
    """Make a script that can describe the node and its cluster to kubeadm."""
    configuration, options = recipe.cluster.configuration, recipe.options
    fields = {
        key: value for key, value in configuration.items() if key not in ("apiVersion", "kind", "kubernetesVersion")
    }
    given = {
        "cluster_config": dump_config([fields]) if fields else "",
        "config_api": str(configuration.get("apiVersion", "")),
        "node": job.node,
        "patches": options.patches or "",
        "ignored": ",".join(options.ignore_preflight_errors),
    }
    return _script(job, "config", *names, **given, **more)


def _step(name: str, script: str) -> pb.Step:
    return steps.run(name, script, timeout=600, repeatable=True)


def _script(job: Job, *names: str, **more: str) -> str:
    wait = str(max(5, min(_KUBELET_SECONDS, job.seconds // 2)))
    given = {"version": job.version, "stage": job.stage, "mark": job.run_id, "wait": wait}
    given["bin"] = job.adopted_in or kubelet.BIN
    return steps.script(*(f"upgrade/{name}.sh" for name in names), **given, **more)
