"""Finds out which pod is behind each port of the bridge.

containerd, CRI-O and cri-dockerd all keep the result of each CNI call in a file. That names the pod before any of its
containers runs, which is earlier than the API shows the pod's address.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import msgspec

from hostward.base.json_text import decode_json
from hostward.enforcer.objects import Attachment
from hostward.wire.network_policy import BRIDGE
from hostward.wire.patterns import INTERFACE

RESULT_FOLDERS = (Path("/var/lib/cni/results"), Path("/var/lib/cni/cache/results"))
_NETWORK = "hostward"


class _Interface(msgspec.Struct):
    name: str = ""
    sandbox: str = ""


class _Address(msgspec.Struct):
    address: str = ""


class _Result(msgspec.Struct):
    interfaces: tuple[_Interface, ...] = ()
    ips: tuple[_Address, ...] = ()


class _Record(msgspec.Struct, rename="camel"):
    result: _Result
    cni_args: tuple[tuple[str, str], ...] = ()


def bridge_ports() -> frozenset[str]:
    try:
        return frozenset(os.listdir(f"/sys/class/net/{BRIDGE}/brif"))
    except FileNotFoundError:
        return frozenset()


def parse(data: bytes) -> Attachment | None:
    """Parse a CNI result. Return None if the file is incomplete, or is not about a pod on the bridge."""
    try:
        record = decode_json(data, type=_Record)
    except ValueError:
        return None
    on_host = [each.name for each in record.result.interfaces if not each.sandbox and each.name != BRIDGE]
    if not (on_host and record.result.ips and re.fullmatch(INTERFACE, on_host[0])):
        return None
    arguments = dict(record.cni_args)
    namespace, name, uid = (arguments.get(f"K8S_POD_{part}", "") for part in ("NAMESPACE", "NAME", "UID"))
    return Attachment(on_host[0], record.result.ips[0].address.partition("/")[0], namespace, name, uid)


class Attachments:
    """Maps the bridge's ports to pods, and reads each result file only once."""

    def __init__(self, folders: Sequence[Path] = RESULT_FOLDERS) -> None:
        self._folders = folders
        self._by_file: dict[Path, Attachment] = {}
        self._by_port: dict[str, Attachment] = {}

    def behind(self, ports: frozenset[str]) -> list[Attachment]:
        """Return the pods behind these ports. A port that has no result file yet is left out."""
        if not ports <= self._by_port.keys():
            self._read_new_files(ports)
        return [self._by_port[port] for port in sorted(ports) if port in self._by_port]

    def _read_new_files(self, ports: frozenset[str]) -> None:
        by_file = {}
        for path in (path for folder in self._folders for path in folder.glob(f"{_NETWORK}-*")):
            with contextlib.suppress(OSError):  # the pod has gone meanwhile
                if found := self._by_file.get(path) or parse(path.read_bytes()):
                    by_file[path] = found
        self._by_file = by_file
        still_attached = {port: each for port, each in self._by_port.items() if port in ports}
        self._by_port = still_attached | {each.interface: each for each in by_file.values()}
