"""Drives a running lab from a test. Every call blocks until it is done; use `eventually` to wait for its effects."""

import asyncio
import contextlib
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hostward.cli.paths import cache_dir
from hostward.install.bundle import agent_bundle
from hostward.install.bundle.contents import own_files
from hostward.lab import binaries, cluster, cluster_agent, disk, enrolment, images, lifecycle, mirror, registry
from hostward.lab.hosts import Host
from hostward.lab.hub import Hub
from hostward.lab.record import Folder, VmRecord
from hostward.lab.service import Service, no_proxy_prefix
from tests.support import fast_kubectl, lab_disks

HOSTWARD = [sys.executable, "-m", "hostward"]
_TIMEOUT = 200


def run(command, *, stdin="", check=True, timeout=_TIMEOUT, runner=subprocess.run, **options):
    """Run a command, and return the CompletedProcess with text. With `check`, a failure is an AssertionError."""
    words = [str(word) for word in command]
    done = runner(words, input=stdin, capture_output=True, text=True, errors="replace", timeout=timeout, **options)
    assert not (check and done.returncode), f"{words} gave exit code {done.returncode}\n{done.stdout}{done.stderr}"
    return done


class LabHost:
    """A host of the lab. `name` is also its host name in the hub and in Kubernetes, unless another was given."""

    def __init__(self, lab, name):
        self.name = name
        self._lab = lab
        self._host = Host(lab.folder, name)

    def __repr__(self):
        return f"<lab host {self.name}>"

    @property
    def address(self):
        return self._host.address

    def run(self, *command, stdin="", check=True, timeout=None):
        """Run a program as root, with no shell."""
        timeout = timeout or _TIMEOUT * self._host.slowness
        return run(command, stdin=stdin, check=check, timeout=timeout, runner=self._host.run)

    def sh(self, script, **options):
        """Run a shell script, and return its stripped output."""
        return self.run("sh", "-ec", script, **options).stdout.strip()

    def read_bytes(self, path):
        done = self._host.run(["cat", "--", path], input=b"", capture_output=True, timeout=_TIMEOUT)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout

    def read(self, path):
        return self.read_bytes(path).decode()

    def write(self, path, content, mode=0o644):
        """Write text or bytes, and make the folders above."""
        data = content.encode() if isinstance(content, str) else content
        script = 'mkdir -p "$(dirname "$1")" && cat > "$1" && chmod "$2" "$1"'
        command = ["sh", "-c", script, "sh", path, f"{mode:o}"]
        done = self._host.run(command, input=data, capture_output=True, timeout=_TIMEOUT)
        assert done.returncode == 0, done.stderr.decode()

    def exists(self, path):
        return self.sh('if [ -e "$(cat)" ]; then echo yes; fi', stdin=path) == "yes"

    def boot_id(self):
        return self.read("/proc/sys/kernel/random/boot_id").strip()

    def journal(self, unit="hostward*", lines=200):
        """Return the end of a unit's journal, over all boots. The default is the agent's."""
        return self.run("journalctl", "--no-pager", f"--unit={unit}", f"--lines={lines}", check=False).stdout

    def is_on(self):
        return self._host.is_on()

    def reboot(self):
        self._host.reboot()

    def power_cut(self):
        self._host.power_cut()

    def power_on(self):
        self._host.power_on()

    def unplug(self):
        self._host.set_plugged(False)

    def plug(self):
        self._host.set_plugged(True)

    @contextlib.contextmanager
    def rebooting(self):
        """Wrap a block that makes the host reboot by itself, and wait at its end until the host is back."""
        before = self._host.current_boot()
        yield
        self._host.wait_for_reboot(before)

    def paste(self, line, check=True):
        """Feed an enrolment line to the host's shell."""
        return self.run("sh", stdin=line + "\n", check=check)

    def enrol(self, *, approve=True):
        """Enrol with a new token. Returns the output of the pasted line."""
        return enrolment.paste(self._host, self._lab.token(*(["--auto-approve"] if approve else []))["command"])

    def remove(self):
        """Cut the power and delete the disk. The hub is not told."""
        lab_disks.remove_host(self._lab.folder, self.name)


class LabHub:
    """The lab's hub process."""

    def __init__(self, folder):
        self._hub = Hub(folder, cache_dir())
        self.data_dir = folder.path / "hub"
        record = folder.load()
        self.address, self.ports = record.address, record.ports

    @property
    def pid(self):
        return self._hub.service.pid()

    def start(self):
        """Start the hub with its earlier address, ports and data, and wait until it is ready."""
        self._hub.start()

    def stop(self):
        """Send SIGTERM, and fail if the hub or a program of its store keeps running."""
        self._hub.service.stop(signal.SIGTERM)

    def kill(self):
        """Send SIGKILL to the hub only, and fail if a program of its store keeps running."""
        self._hub.service.stop(signal.SIGKILL)

    def log(self):
        return self._hub.service.log.read_text(errors="replace")

    def command(self, *words):
        """Return the command line of `hostward WORDS` against this hub, for a test that needs its own Popen."""
        return self._hub.command(*map(str, words))


class Lab:
    """A lab that is up: its hub, its cluster and its hosts."""

    def __init__(self, path, runner=subprocess.run):
        self._runner = runner
        self.folder = Folder(Path(path))
        self.path = self.folder.path
        self.kubeconfig = self.folder.kubeconfig
        self.cluster_kubeconfig = self.folder.cluster_kubeconfig
        self.mirror_dir = self.folder.mirror
        self.mirror_url = mirror.url(self.folder.load())
        self.registry = registry.address(self.folder.load())
        self.cluster_url = cluster.url(self.folder.load())
        self.hub = LabHub(self.folder)
        self._spares = itertools.count(1)

    @property
    def hosts(self):
        return [LabHost(self, name) for name in self.folder.load().hosts]

    def host(self, name):
        self.folder.load().host(name)
        return LabHost(self, name)

    def add_host(self, hostname=None, *, bare=False, unpacked=False, old_runtime=False):
        """Boot a further host, `spare-N`. It is not enrolled.

        With `unpacked` it has the agent's files, so that the pasted line skips the download: most of what it costs.
        With `old_runtime` it has containerd 1.6, as Debian 12 ships and configures it.
        """
        name = self._spare_name()
        with self.folder.editing() as record:
            record.add_host(name)
        disk.create(self.folder, name, hostname or name, bare=bare)
        if old_runtime:
            (self.folder.host(name) / "runtime").unlink()  # the layer that covers Debian's own containerd
        if unpacked:
            self._give_agent(self.folder.host(name) / "upper")
        lifecycle.add_host(self.folder, name)
        return LabHost(self, name)

    def add_vm(self, name=None, *, firewalld=False, selinux=False, cpus=1):
        """Boot a virtual machine, or the one that has this name. It is bare, and it is not enrolled.

        Only a test that is marked `vm` may do so: nothing for virtual machines is installed for the others.
        """
        name = name or self._spare_name()
        vm = VmRecord(cpus=cpus, firewalld=firewalld, selinux=selinux)
        lifecycle.add_host(self.folder, name, bare=True, vm=vm)
        return LabHost(self, name)

    def clone_host(self, source, hostname=None):
        """Boot a copy of a host's disk. It has the same machine id, agent key and, unless one is given, host name."""
        name = self._spare_name()
        lab_disks.clone_disk(self.folder, source.name, name, hostname)
        lifecycle.add_host(self.folder, name)
        return LabHost(self, name)

    def remove_image(self, name):
        """Delete a tag such as `kube-apiserver:v1.34.3` from the lab's registry, so that a pull of it fails."""
        repository, _, tag = name.partition(":")
        shutil.rmtree(registry.storage_folder(self.folder) / "repositories" / repository / "_manifests/tags" / tag)

    def _spare_name(self):
        taken = self.folder.load().hosts
        return next(name for number in self._spares if (name := f"spare-{number}") not in taken)

    def _give_agent(self, root):
        """Unpack the agent on a disk. The runtime is hard-linked; Hostward's files are copied, as tests edit them."""
        with ThreadPoolExecutor(1) as pool:  # the test may have an event loop running
            bundle = pool.submit(asyncio.run, agent_bundle(cache_dir(), images.architecture())).result()
        shared = self.path / "state" / f"agent-{bundle.sha256[:16]}"
        if not shared.exists():
            (draft := shared.with_suffix(".new")).mkdir(exist_ok=True)
            run(["tar", "-xzmf", bundle.path, "-C", draft, "--no-same-owner"], umask=0o022)
            draft.chmod(0o755)
            draft.rename(shared)
        home = root / "opt/hostward" / bundle.sha256[:16]
        run(["mkdir", "-p", home.parent], umask=0o022)
        run(["cp", "--archive", "--link", shared, home])
        run(["cp", "--archive", "--remove-destination", "--parents", "build", *own_files(), home], cwd=shared)

    def hostward(self, *words, **options):
        """Run `hostward WORDS` against the lab's hub. Takes `stdin`, `check` and `timeout`."""
        return run(self.hub.command(*words), runner=self._runner, **options)

    def hostward_json(self, *words):
        return json.loads(self.hostward(*words, "-o", "json").stdout)

    def token(self, *flags):
        """Run `hostward token create FLAGS`, and return its "token" and "command"."""
        return self.hostward_json("token", "create", *flags)

    def kubectl(self, *words, **options):
        """Run kubectl against the workload cluster."""
        return self._kubectl(self.cluster_kubeconfig, words, options)

    def hub_kubectl(self, *words, **options):
        """Run kubectl against the hub's store."""
        return self._kubectl(self.kubeconfig, words, options)

    def get(self, *words):
        """Return the parsed output of `kubectl get WORDS` in the workload cluster, or None if there is none."""
        return self._get(self.cluster_kubeconfig, words)

    def hub_get(self, *words):
        """Return the parsed output of `kubectl get WORDS` in the hub's store, or None if there is none."""
        return self._get(self.kubeconfig, words)

    def _get(self, kubeconfig, words):
        try:
            return fast_kubectl.get(kubeconfig, *words)
        except fast_kubectl.NeedsKubectl:
            return json.loads(
                self._kubectl(kubeconfig, ["get", *words, "--ignore-not-found", "-o", "json"], {}).stdout or "null"
            )

    def _kubectl(self, kubeconfig, words, options):
        return run([*no_proxy_prefix(self.folder.load()), *cluster.kubectl(self.folder, kubeconfig), *words], **options)

    def renew_cluster_agent(self):
        """Start a new agent for the cluster `lab`. The hub forgets an agent's key when its cluster is deleted."""
        service = Service(self.folder, cluster_agent.SERVICE)
        service.stop()
        self.kubectl("delete", "secret", "lab-cluster-agent", "--ignore-not-found")
        (self.path / "state/cluster-agent.token").unlink()
        service.log.unlink()
        cluster_agent.start(Hub(self.folder, cache_dir()))

    def stop_cluster_api(self):
        Service(self.folder, "kube-apiserver").stop(signal.SIGKILL)

    def start_cluster_api(self):
        cluster.start(self.folder, binaries.fetch(cache_dir()))

    def logs(self):
        """Return the end of the hub's log and of each agent's journal, by title."""
        found = {"hub log": "\n".join(self.hub.log().splitlines()[-80:])}
        for host in self.hosts:
            try:
                found[f"agent journal of {host.name}"] = host.journal(lines=40)
            except Exception as error:  # a report on a failure must not fail
                found[f"agent journal of {host.name}"] = str(error)
        return found


def leftovers(record, path):
    """List the links, cgroups, processes and mounts of a lab that remain, without using the lab's own code."""
    marks = (record.id, str(path))
    found = [str(each) for each in Path("/sys/class/net").glob(f"*{record.id}*")]
    found += [folder for folder, _, _ in os.walk("/sys/fs/cgroup") if folder.endswith(record.id)]
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if int(process.name) == os.getpid() or not (command := (process / "cmdline").read_bytes()):
                continue  # ourselves, or ended and not yet collected
            traces = b"\n".join([command, (process / "cgroup").read_bytes(), (process / "mountinfo").read_bytes()])
            if any(mark.encode() in traces for mark in marks):
                found.append(f"process {process.name}: {command!r}")
    return found + [line for line in Path("/proc/self/mountinfo").read_text().splitlines() if str(path) in line]


def new_lab_dir():
    """Create a folder for a lab. /tmp may be in memory, and pytest would delete its own folder under a live lab."""
    return Path(tempfile.mkdtemp(prefix="hostward-test-", dir="/var/tmp"))


@contextlib.contextmanager
def running_lab(hosts=3, *, enrol=True, bare=False, runner=subprocess.run):
    path, flags = new_lab_dir(), [*([] if enrol else ["--no-enrol"]), *(["--bare"] if bare else [])]
    try:
        run([*HOSTWARD, "lab", "up", "--dir", path, "--hosts", hosts, *flags], timeout=900)
        yield Lab(path, runner)
    finally:
        run([*HOSTWARD, "lab", "down", "--dir", path])
        with contextlib.suppress(FileNotFoundError):
            path.rmdir()
