"""Gathers the signs of a node, of volume data and of accounts on this host.

The hub uses them while no team has the host.
"""

import contextlib
import glob
import logging
import os
import re

from hostward.agent.access.paths import KEYS, LEDGER
from hostward.agent.examination.volumes import VolumeNotes, volume_at
from hostward.agent.mounts import mount_of, read_mounts
from hostward.base.errors import HostwardError, describe
from hostward.base.files import read_or_empty
from hostward.wire import examination
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import LISTED_LIMIT

log = logging.getLogger(__name__)

_LISTENING = re.compile(rf"^ *\d+: [0-9A-F]+:{examination.KUBELET_PORT:04X} [0-9A-F:]+ 0A ", re.MULTILINE)


def node_keys() -> list[str]:
    """Return the node credentials on this host. This is cheap enough to call every second."""
    return sorted(path for pattern in examination.NODE_KEYS for path in glob.glob(pattern) if os.path.isfile(path))


def node_signs() -> list[str]:
    """Return one node key, or else a running kubelet.

    Only one key is named, so that the report stays the same when a kubelet renews its certificate.
    """
    return [_plain(key) for key in node_keys()[:1]] or _running_kubelet()


def gather(notes: VolumeNotes) -> pb.Findings:
    paths = notes.paths()
    return pb.Findings(
        node=node_signs(),
        volumes=paths[:LISTED_LIMIT],
        more_volumes=len(paths[LISTED_LIMIT:]),
        claim=_plain(notes.claim()),
        accounts=_unrecorded_logins(),
    )


def note_older_data(notes: VolumeNotes, *, enrols: bool) -> None:
    """Note data that no container was seen to write.

    A host that enrols has had no clean-up that its new Host knows of, so the homes of teams' users count too.
    """
    try:
        paths = [folder for folder in examination.PROVISIONER_FOLDERS if _holds_local_files(folder)]
        if enrols:
            paths += _homes_of_teams()
        mounts = read_mounts()
        for volume in filter(None, (volume_at(path, mounts) for path in paths)):
            notes.add(volume, since=0)
    except (HostwardError, OSError) as error:
        log.error("Cannot note the data on this host: %s", describe(error))


def _holds_local_files(folder: str) -> bool:
    mount = mount_of(folder, read_mounts())
    if mount and examination.is_network_file_system(mount.file_system):
        return False
    return any(files for _, _, files in os.walk(folder))


def _homes_of_teams() -> list[str]:
    if not LEDGER.exists():
        return []
    from hostward.agent.access.ledger import Ledger  # a host that has never had a user does not load it

    return [entry.home for entry in Ledger(LEDGER).entries.values() if entry.account.of_team and entry.made_home]


def _running_kubelet() -> list[str]:
    names = {read_or_empty(path) for path in glob.glob("/proc/[0-9]*/comm")} & set(examination.KUBELET_PROGRAMS)
    if names and any(_LISTENING.search(read_or_empty(f"/proc/net/{table}")) for table in ("tcp", "tcp6")):
        return [f"a running {min(names)}"]
    return []


def _unrecorded_logins() -> list[str]:
    with contextlib.suppress(OSError):
        if not (LEDGER / "format").exists():
            return sorted(_plain(path.name) for path in KEYS.glob("[!.]*"))[:LISTED_LIMIT]
    return []


def _plain(name: str) -> str:
    """Return a file's name as valid UTF-8, which the link requires."""
    return os.fsencode(name).decode(errors="replace")
