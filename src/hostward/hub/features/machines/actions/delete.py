"""What surrounds the deletion of machines: its input, its effects, and protection. `hub.deletion` deletes them."""

import posixpath
from collections.abc import Sequence

from hostward.api import protection
from hostward.api.machines import HostwardMachine
from hostward.api.pools import HostPool
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.kube.client import Client


def check_folders(given: list[str]) -> tuple[str, ...]:
    """Normalise the folders to wipe, and raise unless each is an absolute path below the root."""
    folders = tuple(dict.fromkeys(posixpath.normpath(each) for each in given))
    if odd := [each for each in folders if not (each.startswith("/") and each.strip("/") and each.isprintable())]:
        raise InputError(f"--wipe-folder needs the whole path of a folder below /, and {quoted(odd[0])} is none.")
    return folders


async def pools_that_wipe_volumes(client: Client, machines: Sequence[HostwardMachine]) -> list[str]:
    """Name the pools whose `wipeVolumes` makes the deletion of these machines delete volume data."""
    keys = sorted({(machine.namespace, machine.spec.pool) for machine in machines if not machine.lets_go})
    pools = [await client.get(HostPool, name, namespace) for namespace, name in keys]
    return [pool.name for pool in pools if pool and pool.spec.wipe_volumes]


async def set_protected(client: Client, machine: HostwardMachine, protected: bool) -> None:
    """Keep the machine from being deleted, or allow that."""
    await client.patch(machine, protection.changed_to(machine, protected), checked=False)
