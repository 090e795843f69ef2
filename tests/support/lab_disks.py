"""Clones and deletes the disks of lab hosts. No `lab` command does either."""

import shutil

from hostward.base.errors import HostwardError
from hostward.lab import disk
from hostward.lab.hosts import Host
from hostward.lab.processes import run

_COPY_ATTEMPTS = 3


def clone_disk(lab_folder, source_name, name, hostname=None):
    """Copy a container's disk as an imaging tool would: with its machine id, its keys and, by default, its host name.

    containerd's store is left out, because a copy of it in use would be inconsistent. Images are pulled again.
    """
    source, target = lab_folder.host(source_name), lab_folder.host(name)
    with lab_folder.editing() as record:
        assert not record.host(source_name).vm, "only a container can be cloned"
        record.add_host(name)
    layers = {layer: (source / layer).readlink() for layer in disk.lower_layers(source).split(":")}
    draft = disk.new_draft(target, layers)
    for attempt in range(1, _COPY_ATTEMPTS + 1):
        try:
            run(["cp", "--archive", "--reflink=auto", source / "upper", source / "kubelet", draft], timeout=600)
            break
        except HostwardError:  # the running host may have deleted a file while cp was reading the folder
            if attempt == _COPY_ATTEMPTS:
                raise
    if hostname is not None:
        disk.write_hostname(draft / "upper", hostname)
    disk.write_pod_network(draft / "upper", record.host(name).number)
    draft.rename(target)


def remove_host(lab_folder, name):
    """Cut a host's power and delete its disk, without telling the hub."""
    if lab_folder.host(name).exists():
        Host(lab_folder, name).power_cut()
        shutil.rmtree(lab_folder.host(name))
    with lab_folder.editing() as record:
        record.hosts.pop(name, None)
