"""Defines a lab's folder, and the record in it of everything that the lab creates.

Each resource is recorded before it is created, so `lab down` needs only the record, even after a crash.
"""

import contextlib
import ipaddress
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from hostward.base.errors import HostwardError, InputError
from hostward.base.files import draft_of, locked_folder, write_atomic
from hostward.base.json_text import decode_json

FORMAT = "hostward-lab/1"
MAX_HOSTS = 200
_FIRST_HOST = 10
_HOST_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?")


class VmRecord(msgspec.Struct, frozen=True):
    """The settings of a virtual machine. They do not change once it has been created."""

    cpus: int = 2
    """kubeadm wants two for a control plane. One costs the machine less."""
    firewalld: bool = False
    """The first boot enables and starts firewalld."""
    selinux: bool = False
    """The kernel boots with SELinux enforcing."""


class HostRecord(msgspec.Struct, rename="camel"):
    """What the lab remembers about one host."""

    number: int
    plugged: bool = True
    enrolled: bool = False
    """`lab up` has enrolled and approved it."""
    vm: VmRecord | None = None
    """Left out, the host is a container."""


class Ports(msgspec.Struct):
    """The ports of the lab's services on this machine. A port is 0 until it has been chosen."""

    link: int = 0
    web: int = 0
    health: int = 0
    api: int = 0
    mirror: int = 0
    registry: int = 0


class Record(msgspec.Struct, rename="camel", kw_only=True):
    """The content of a lab's `lab.json`."""

    format: str
    id: str
    """A random id. It is in the name of every link and cgroup, so that labs cannot confuse each other's."""
    cgroups: list[str]
    """The lab's cgroup in each hierarchy. The first holds every process of the lab."""
    owner: tuple[int, int]
    """The user and group that get the kubeconfigs: those who ran sudo."""
    subnet: str = ""
    ports: Ports = msgspec.field(default_factory=Ports)
    hosts: dict[str, HostRecord] = msgspec.field(default_factory=dict)
    versions: dict[str, str] = msgspec.field(default_factory=dict)
    """The version of each program that the lab serves beside Kubernetes, such as containerd and etcd."""

    @property
    def bridge(self) -> str:
        return f"hw{self.id}"

    @property
    def unplugged_bridge(self) -> str:
        """A bridge that is never up. An unplugged host is attached to it."""
        return f"hw{self.id}x"

    @property
    def address(self) -> str:
        """The machine's own address on the bridge."""
        return str(ipaddress.ip_network(self.subnet)[1])

    def host(self, name: str) -> HostRecord:
        if name not in self.hosts:
            raise InputError(f"The lab has no host {name[:80]!r}. Its hosts: {', '.join(self.hosts) or 'none'}.")
        return self.hosts[name]

    def add_host(self, name: str, vm: VmRecord | None = None) -> None:
        """Add a host to the record. A host that is already there keeps its number and its kind."""
        if not _HOST_NAME.fullmatch(name):
            raise InputError(f"{name[:80]!r} cannot name a lab host. Use lower-case letters, digits and hyphens.")
        if name not in self.hosts:
            free = set(range(1, MAX_HOSTS + 1)) - {host.number for host in self.hosts.values()}
            if not free:
                raise InputError(f"A lab holds at most {MAX_HOSTS} hosts.")
            self.hosts[name] = HostRecord(min(free), vm=vm)

    def host_link(self, name: str) -> str:
        """Return the name of this machine's end of a container's veth pair, or of a virtual machine's tap device."""
        return f"hw{self.id}h{self.host(name).number}"

    def host_address(self, name: str) -> str:
        return self.address_of(self.host(name).number)

    def address_of(self, number: int) -> str:
        """Return the address that the host with this number has, or would have."""
        return str(ipaddress.ip_network(self.subnet)[_FIRST_HOST + number])

    def mac(self, number: int) -> str:
        """Return a locally administered MAC address that stays the same across reboots. Number 0 is the bridge's."""
        return bytes([2, *bytes.fromhex(self.id), number]).hex(":")


@dataclass(frozen=True)
class Folder:
    """The paths in a lab's folder, and access to its record."""

    path: Path

    CONTENTS = (
        *("hosts", "hub", "cluster", "cluster-api", "kubeadm", "manifests", "mirror", "logs", "bin", "state"),
        *("registry", "kubeconfig", "lab.kubeconfig"),
    )
    """All that a lab puts beside its record. Anything else there is the user's."""

    @property
    def record_file(self) -> Path:
        return self.path / "lab.json"

    @property
    def kubeconfig(self) -> Path:
        return self.path / "kubeconfig"

    @property
    def cluster_kubeconfig(self) -> Path:
        return self.path / "lab.kubeconfig"

    @property
    def kubectl(self) -> Path:
        return self.path / "bin" / "kubectl"

    @property
    def mirror(self) -> Path:
        return self.path / "mirror"

    def host(self, name: str) -> Path:
        return self.path / "hosts" / name

    def log(self, name: str) -> Path:
        return self.path / "logs" / f"{name}.log"

    def is_vacant(self) -> bool:
        """Return whether the folder is missing, is empty, or holds only an incomplete first record."""
        return not self.path.exists() or set(self.path.iterdir()) <= {draft_of(self.record_file)}

    def load(self) -> Record:
        """Read the record, and raise if the folder is not a lab's or the record is damaged."""
        try:
            document = decode_json(self.record_file.read_bytes())
            found = document.get("format") if isinstance(document, dict) else None
            if not str(found).startswith("hostward-lab/"):
                raise InputError(f"{self.path} is not a lab's folder: another program wrote its lab.json.")
            if found != FORMAT:
                raise InputError(f"The lab in {self.path} has the format {found}. Use the Hostward that made it.")
            record = msgspec.convert(document, Record)
        except (FileNotFoundError, NotADirectoryError):
            raise InputError(f"There is no lab in {self.path}. Make one with `hostward lab up`.") from None
        except msgspec.DecodeError as error:
            raise InputError(f"{self.record_file} is not a lab's record: {error}.") from None
        # `lab down` kills whatever is in these cgroups, so a damaged record must not be able to name others.
        named = all(Path(path).name == cgroup_name(record.id) for path in record.cgroups)
        if not (re.fullmatch(r"[0-9a-f]{8}", record.id) and record.cgroups and named):
            raise HostwardError(f"{self.record_file} is damaged: its cgroups do not carry the lab's id.")
        return record

    def save(self, record: Record) -> None:
        write_atomic(self.record_file, msgspec.json.format(msgspec.json.encode(record)) + b"\n", 0o644)

    @contextlib.contextmanager
    def editing(self) -> Iterator[Record]:
        """Read, change and save the record, with no other writer in between."""
        with locked_folder(self.path / "hosts"):
            record = self.load()
            yield record
            self.save(record)


def cgroup_name(lab_id: str) -> str:
    return f"hostward-lab-{lab_id}"
