"""Run real test hosts and a real cluster on this machine."""

import contextlib
import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hostward.base.errors import InputError
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, Output, Yes, confirm
from hostward.cli.paths import cache_dir
from hostward.cli.shared.lab_machine import (
    become_root,
    check_can_become_root,
    check_machine,
    example_commands,
    invoker,
    pending_root_setup,
    prepare_machine,
    require_lab_support,
    say,
)

if TYPE_CHECKING:
    from hostward.lab.hosts import Host
    from hostward.lab.record import Folder

app = new_app(no_args_is_help=True)

Dir = Annotated[Path, typer.Option("--dir", metavar="D", help="The lab's folder.")]
HostName = Annotated[str, typer.Argument(metavar="HOST", help="A host of the lab, such as host-1 or vm-1.")]


@app.command()
def prepare(
    vms: Annotated[
        bool, typer.Option("--vms", help="Also install QEMU and build the virtual machines' image.")
    ] = False,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Install the packages that a lab needs, and fill its caches."""
    if dry_run:
        check_machine(vms=vms)
        wanted = pending_root_setup(vms=vms)
        print(f"Would {wanted}." if wanted else "Nothing needs installing.")
        return
    prepare_machine(yes=yes, vms=vms)
    print("The lab's packages and caches are ready.")


@app.command()
def up(
    directory: Dir,
    hosts: Annotated[int, typer.Option(min=0, max=200, metavar="N", help="How many hosts are containers.")] = 3,
    vms: Annotated[
        int, typer.Option(min=0, max=200, metavar="M", help="How many further hosts are QEMU virtual machines.")
    ] = 0,
    enrol: Annotated[bool, typer.Option(help="Enrol and approve the hosts, and register the cluster.")] = True,
    bare: Annotated[
        bool, typer.Option("--bare", help="New containers get no runtime, and new virtual machines no pod network.")
    ] = False,
    firewalld: Annotated[
        bool, typer.Option("--firewalld", help="New virtual machines start with firewalld on.")
    ] = False,
    selinux: Annotated[
        bool, typer.Option("--selinux", help="New virtual machines boot with SELinux enforcing.")
    ] = False,
    vm_cpus: Annotated[
        int | None, typer.Option(min=1, max=16, metavar="N", help="Processors of each new virtual machine. Default: 2.")
    ] = None,
    yes: Yes = False,
    dry_run: DryRun = False,
) -> None:
    """Start a hub, the cluster `lab` and the hosts, and leave them running."""
    from hostward.lab import lifecycle
    from hostward.lab.record import MAX_HOSTS, VmRecord

    if not vms and (firewalld or selinux or vm_cpus):
        raise InputError("--firewalld, --selinux and --vm-cpus apply only to virtual machines. Add --vms 1.")
    if hosts + vms > MAX_HOSTS:
        raise InputError(f"A lab holds at most {MAX_HOSTS} hosts. Lower --hosts or --vms.")
    vm = VmRecord(cpus=vm_cpus or VmRecord().cpus, firewalld=firewalld, selinux=selinux)
    folder = _folder(directory)
    lifecycle.check_up(folder, hosts, [vm] * vms)
    if dry_run:
        check_machine(vms=vms > 0, starts_hosts=True)
        if wanted := pending_root_setup(vms=vms > 0):
            print(f"Would {wanted}.")
        count = lifecycle.count_hosts(hosts, vms)
        print(f"Would start what is not running of a hub, the cluster lab and {count} in {folder.path}.")
        return
    prepare_machine(yes=yes, vms=vms > 0)
    become_root()
    require_lab_support()
    lifecycle.up(folder, cache_dir(), hosts, invoker(), say, enrol=enrol, bare=bare, vms=[vm] * vms)
    commands = example_commands(folder, next(iter(folder.load().hosts), "HOST"))
    print(f"The lab is up.\n{commands}\n  hostward lab down --dir {shlex.quote(str(folder.path))}")


@app.command()
def down(directory: Dir, yes: Yes = False, dry_run: DryRun = False) -> None:
    """Stop everything of a lab, and delete its hosts and its data."""
    from hostward.lab import lifecycle

    folder = _folder(directory)
    if folder.path.is_file() or not folder.is_vacant():
        hosts = len(folder.load().hosts)
        if dry_run:
            check_can_become_root()
            lifecycle.check_not_busy(folder)
            print(f"Would stop the lab in {folder.path}, and delete its data and its {hosts} hosts.")
            return
        become_root()
        confirm(f"Delete the lab in {folder.path}, with its {hosts} hosts?", yes)
    removed = not dry_run and lifecycle.down(folder)
    print("The lab is gone." if removed else f"There is no lab in {folder.path}.")


@app.command()
def status(directory: Dir, output: Output = Format.TEXT) -> None:
    """Show what is running."""
    from hostward.cli.output import document, table
    from hostward.lab.status import status as read_status

    found = read_status(_folder(directory))
    if output is not Format.TEXT:
        document(found, output)
        return
    stopped = [name for name, runs in found.programs.items() if not runs]
    print(f"Network {found.subnet} on {found.bridge}; mirror at {found.mirror}; registry at {found.registry}")
    if found.versions:
        print("Serves " + ", ".join(f"{name} {version}" for name, version in found.versions.items()))
    print(f"Not running: {', '.join(stopped)}. `lab up` starts them." if stopped else "The hub and the cluster run.")
    if found.cluster_agent:
        print("A cluster agent runs beside the cluster.")
    if found.cluster_api_stand_in:
        print("A stand-in plays Cluster API's controllers.")
    rows = [
        (
            each.name,
            each.address,
            each.power,
            "plugged" if each.plugged else "unplugged",
            "vm" if each.vm else "container",
        )
        for each in found.hosts
    ]
    table(["HOST", "ADDRESS", "POWER", "CABLE", "KIND"], rows)


@app.command("cluster-api")
def cluster_api(
    directory: Dir,
    crds: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", help="Cluster API's own CRD files. Left out: CRDs that check nothing."),
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Start a stand-in for Cluster API's controllers, and write the manifest of a cluster for it."""
    from hostward.lab.cluster_api import kinds, launch

    folder = _folder(directory)
    folder.load()
    definitions = kinds.definitions(crds)
    launch.check_hub_runs(folder)
    if dry_run:
        check_can_become_root()
        print(f"Would install {len(definitions)} CRDs, and start a stand-in for Cluster API's controllers.")
        return
    become_root()
    launch.start(folder, definitions)
    print("A stand-in for Cluster API's controllers runs. It is not Cluster API.")
    if example := launch.write_example(folder):
        apply = ["kubectl", "--kubeconfig", str(folder.kubeconfig), "apply", "-f", str(example)]
        print(f"For a cluster with its control plane on the first host:\n  {shlex.join(apply)}")


@app.command()
def kubeadm(
    directory: Dir,
    version: Annotated[
        str | None, typer.Option(help="One of the lab's two releases, whose images are put back. Default: the newer.")
    ] = None,
    dry_run: DryRun = False,
) -> None:
    """Write the kubeadm settings that `hostward cluster create` needs in a lab, which name the lab's registry."""
    from hostward.lab import binaries, images, kubeadm_settings, registry, rootfs

    folder, number = _folder(directory), (version or binaries.NEWEST).strip().lower().removeprefix("v")
    address = registry.address(folder.load())
    if number not in binaries.RELEASES:
        raise InputError(f"The lab has only the releases {' and '.join(binaries.RELEASES)}.")
    if dry_run:
        check_can_become_root()
        kubeadm_settings.cluster_settings(folder.load())  # raises if the lab has no registry yet
        print(f"Would write kubeadm's settings into {folder.path / 'kubeadm'}.")
        return
    become_root()
    flags = shlex.join(kubeadm_settings.write_settings(folder))
    registry.publish(folder, images.of_release(binaries.fetch(cache_dir()), number, rootfs.path()))
    print(f"The registry at {address} has the images of {number}. Give `cluster create` these flags:\n  {flags}")


@app.command("exec")
def exec_(
    directory: Dir,
    host: HostName,
    command: Annotated[list[str] | None, typer.Argument(metavar="-- COMMAND", help="Left out: a shell.")] = None,
) -> None:
    """Run a command as root in a host. Its input, output and exit code pass through."""
    terminal = sys.stdin.isatty() and sys.stdout.isatty() and sys.stderr.isatty()
    raise typer.Exit(_host(directory, host).run(command or ["bash", "--login"], terminal=terminal).returncode)


@app.command()
def reboot(directory: Dir, host: HostName, dry_run: DryRun = False) -> None:
    """Shut a host down cleanly, and wait until it has booted again."""
    found = _host(directory, host, dry_run=dry_run)
    if dry_run:
        if not found.is_on():  # only root can tell whether a host that is on is between two boots
            found.check_running()
        print(f"Would reboot {host}.")
        return
    found.reboot()
    print(f"{host} has rebooted.")


@app.command("power-cut")
def power_cut(directory: Dir, host: HostName, dry_run: DryRun = False) -> None:
    """Cut a host's power. Its peers are told nothing, and a virtual machine loses its unsynced writes."""
    found = _host(directory, host, dry_run=dry_run)
    if dry_run:
        _check_has_disk(found)
        print(f"Would cut the power of {host}.")
        return
    found.power_cut()
    print(f"{host} is off.")


@app.command("power-on")
def power_on(directory: Dir, host: HostName, dry_run: DryRun = False) -> None:
    """Boot a host that is off."""
    found = _host(directory, host, dry_run=dry_run)
    if dry_run:
        _check_has_disk(found)
        print(f"Would power on {host}.")
        return
    found.power_on()
    print(f"{host} is on.")


@app.command()
def unplug(directory: Dir, host: HostName, dry_run: DryRun = False) -> None:
    """Drop all of a host's packets, silently."""
    found = _host(directory, host, dry_run=dry_run)
    if dry_run:
        print(f"Would unplug {host}.")
        return
    found.set_plugged(False)
    print(f"{host} is unplugged.")


@app.command()
def plug(directory: Dir, host: HostName, dry_run: DryRun = False) -> None:
    """Plug a host in again."""
    found = _host(directory, host, dry_run=dry_run)
    if dry_run:
        print(f"Would plug in {host}.")
        return
    found.set_plugged(True)
    print(f"{host} is plugged in.")


@app.command(hidden=True)
def obstacle() -> None:
    """Print why root cannot run hosts here, or nothing. The demo asks this through sudo."""
    from hostward.lab import prerequisites

    print(prerequisites.obstacle() or "")


def _folder(directory: Path) -> "Folder":
    from hostward.lab.record import Folder

    return Folder(directory.expanduser().resolve())


def _host(directory: Path, name: str, *, dry_run: bool = False) -> "Host":
    """Look up a host of the lab, and become root unless this is a dry run."""
    from hostward.lab.hosts import Host

    folder = _folder(directory)
    folder.load().host(name)
    if dry_run:
        check_can_become_root()
    else:
        become_root()
    return Host(folder, name)


def _check_has_disk(host: "Host") -> None:
    with contextlib.suppress(PermissionError):  # only root may look into the folder of the hosts
        host.disk_folder()
