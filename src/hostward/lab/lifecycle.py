"""Brings a lab up and takes it down. Either can be run again, and continues from where the last run stopped."""

import contextlib
import os
import secrets
import shutil
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from hostward.base.errors import HostwardError, InputError
from hostward.base.files import draft_of, locked, locked_folder
from hostward.lab import (
    binaries,
    cgroups,
    cluster,
    cluster_agent,
    disk,
    enrolment,
    mirror,
    network,
    registry,
    rootfs,
    runtime,
    site_services,
)
from hostward.lab.hosts import Host
from hostward.lab.hub import Hub
from hostward.lab.record import FORMAT, Folder, Record, VmRecord, cgroup_name
from hostward.lab.service import lab_cgroup, tools_cgroup
from hostward.lab.vm import disks as vm_disks

Say = Callable[[str], None]
_PARALLEL_BOOTS = 8


def up(
    folder: Folder,
    cache: Path,
    hosts: int,
    owner: tuple[int, int],
    say: Say,
    *,
    enrol: bool = True,
    bare: bool = False,
    vms: Sequence[VmRecord] = (),
) -> None:
    """Start what is not running of the hub, the cluster, the mirror and the hosts. This needs root.

    The hosts are the containers `host-1` to `host-N`, and a virtual machine `vm-N` for each of `vms`.
    """
    tools = binaries.fetch(cache)
    with locked_lab(folder, owner):
        names = _wanted_hosts(hosts, vms)
        folder.kubectl.unlink(missing_ok=True)
        folder.kubectl.symlink_to(tools.kubectl)
        disk.use_runtime(folder, runtime.disk_layer(tools))
        hub = Hub(folder, cache)
        say(f"Starting a hub, the cluster {cluster.NAME} and {count_hosts(hosts, len(vms))} on {folder.load().subnet}")
        with folder.editing() as record:
            record.versions = dict(tools.versions)
            for name, vm in names.items():
                record.add_host(name, vm)
        with _pool(5) as services, _pool(_PARALLEL_BOOTS) as machines:
            hub_ready = services.submit(hub.start)
            cluster_ready = services.submit(cluster.start, folder, tools)
            mirror_ready = services.submit(mirror.start, folder, tools)
            registry_ready = services.submit(registry.start, folder, tools)
            names_ready = services.submit(site_services.start_name_server, folder, tools)
            booted = list(machines.map(lambda name: add_host(folder, name, bare=bare), names))
            for ready in mirror_ready, registry_ready, names_ready:
                ready.result()
            _check_hosts_reach_machine(booted[:1], mirror.url(record))
            hub_ready.result()
            if enrol:
                say("Enrolling the hosts, and registering the cluster and its releases")
            enrolled = services.submit(enrolment.enrol, hub, booted if enrol else [], machines)
            releases = services.submit(enrolment.add_releases, hub, tools.releases)
            control_plane = cluster_ready.result()
            if enrol:
                enrolment.add_cluster(hub)
                cluster_agent.start(hub)
            cluster.wait_for_controllers(folder, control_plane)
            enrolled.result()
            releases.result()


def check_up(folder: Folder, hosts: int, vms: Sequence[VmRecord]) -> None:
    """Raise the error that `up` would meet in this folder, and change nothing. This needs no root."""
    check_folder(folder)
    check_not_busy(folder)
    if not folder.record_file.exists():
        return
    record = folder.load()
    for name, vm in _wanted_hosts(hosts, vms).items():
        record.add_host(name, vm)  # raises if the lab is full; the record is not saved
    if record.subnet and shutil.which("ip"):
        _check_subnet_is_free(record)


def check_not_busy(folder: Folder) -> None:
    """Raise if another `up` or `down` is running on the folder."""
    if folder.path.is_dir() and os.access(folder.path, os.R_OK):
        with locked_folder(folder.path, _busy_message(folder)):
            pass


def _wanted_hosts(containers: int, vms: Sequence[VmRecord]) -> dict[str, VmRecord | None]:
    wanted: dict[str, VmRecord | None] = {f"host-{number}": None for number in range(1, containers + 1)}
    return wanted | {f"vm-{number}": vm for number, vm in enumerate(vms, start=1)}


def _check_subnet_is_free(record: Record) -> None:
    if not network.exists(record.bridge) and not network.is_free(record.subnet, network.routed_networks()):
        raise HostwardError(f"The lab's network {record.subnet} is now in use. Run `lab down`, then `lab up`.")


def count_hosts(containers: int, vms: int) -> str:
    """Put the numbers in words, such as "3 hosts" or "3 hosts (2 virtual machines)"."""
    total = containers + vms
    words = "1 host" if total == 1 else f"{total} hosts"
    if vms == 0:
        return words
    return f"{words} (1 virtual machine)" if vms == 1 else f"{words} ({vms} virtual machines)"


def add_host(folder: Folder, name: str, *, bare: bool = False, vm: VmRecord | None = None) -> Host:
    """Make a host unless it exists, and boot it. It is not enrolled. With `vm`, it is a virtual machine."""
    with folder.editing() as record:
        record.add_host(name, vm)
    if not folder.host(name).exists():
        if record.host(name).vm:
            vm_disks.create(folder, name, bare=bare)
        else:
            disk.create(folder, name, name, bare=bare)
    host = Host(folder, name)
    host.power_on()
    return host


def down(folder: Folder) -> bool:
    """Remove a lab, and return whether there was one. Files that the user put in its folder stay. This needs root."""
    if folder.is_vacant():
        draft_of(folder.record_file).unlink(missing_ok=True)
        return False
    folder.load()
    with locked_folder(folder.path, _busy_message(folder)):
        record = folder.load()
        lab_cgroup(record).destroy()
        for link in (*map(record.host_link, record.hosts), record.bridge, record.unplugged_bridge):
            network.remove(link)
        # The record goes last, so that a crash here leaves a folder that is still known for a lab's.
        entries = [folder.path / name for name in Folder.CONTENTS]
        for path in [*entries, *map(draft_of, [*entries, folder.record_file]), folder.record_file]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink(missing_ok=True)
        with contextlib.suppress(OSError):
            folder.path.rmdir()
    return True


def check_folder(folder: Folder) -> None:
    """Refuse a folder that a lab cannot be in."""
    nearest = next(path for path in (folder.path, *folder.path.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest} is not a folder. Give --dir a new or empty one.")
    if folder.path.is_relative_to("/run") or "\n" in str(folder.path):
        raise InputError(f"A lab cannot be in {folder.path}. Choose a folder on a disk, such as /var/tmp/lab.")
    if folder.record_file.exists():
        folder.load()
    elif not folder.is_vacant():
        raise InputError(f"{folder.path} holds files that are not a lab's. Give --dir a new or empty folder.")


@contextlib.contextmanager
def locked_lab(folder: Folder, owner: tuple[int, int]) -> Iterator[None]:
    """Create the lab's record, cgroup and network if they are missing, and lock out any other `up` or `down`."""
    check_folder(folder)
    if not folder.path.exists():
        folder.path.mkdir(parents=True, exist_ok=True)
        folder.path.chmod(0o755)
    with locked_folder(folder.path, _busy_message(folder)):
        if not folder.record_file.exists():
            lab_id = secrets.token_hex(4)
            folder.save(Record(format=FORMAT, id=lab_id, cgroups=cgroups.plan(cgroup_name(lab_id)), owner=owner))
        _create_folders_and_network(folder)
        yield


def _create_folders_and_network(folder: Folder) -> None:
    for name, mode in {"hosts": 0o700, "logs": 0o755, "bin": 0o755, "state": 0o700}.items():
        (folder.path / name).mkdir(mode, exist_ok=True)
        (folder.path / name).chmod(mode)
    with folder.editing() as record:
        if not any(os.path.exists(path) for path in record.cgroups):  # the machine has rebooted since
            record.cgroups = cgroups.plan(cgroup_name(record.id))
    lab_cgroup(record).create()
    tools_cgroup(record).create()
    # Held from choosing a subnet until its route exists, which is what the next lab will see.
    with locked(rootfs.CACHE / "network.lock"):
        with folder.editing() as record:
            if not record.subnet:
                record.subnet = network.free_subnet(network.routed_networks())
            else:
                _check_subnet_is_free(record)
        network.create(record, tools_cgroup(record))
    with folder.editing() as record:
        if not record.ports.api:
            record.ports = network.free_ports(record.address)
        elif not record.ports.registry:  # the labs of 0.1.0 had no registry
            record.ports.registry = network.free_ports(record.address).registry


def _check_hosts_reach_machine(hosts: list[Host], url: str) -> None:
    for host in hosts:
        record = host.folder.load()
        if record.host(host.name).plugged:
            fetched = host.run(["curl", "--silent", "--max-time", "20", url], capture_output=True, input=b"")
            if fetched.returncode:
                raise HostwardError(
                    f"{host.name} cannot reach this machine at {url}. If a firewall runs here, let in what comes from "
                    f"the interface {record.bridge}, then run `lab up` again."
                )


@contextlib.contextmanager
def _pool(size: int) -> Iterator[ThreadPoolExecutor]:
    """Provide a thread pool that waits for running work even on Ctrl-C.

    Otherwise a thread could create something after the `down` that follows has removed the rest.
    """
    pool = ThreadPoolExecutor(size)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)


def _busy_message(folder: Folder) -> str:
    return f"Another `lab up` or `lab down` is at work on {folder.path}. Let it end, or stop it."
