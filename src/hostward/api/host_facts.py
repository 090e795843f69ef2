"""The facts that a host's agent reports about its host. They are stored in `Host.status.facts`."""

from msgspec import field

from hostward.api.meta import Model


class Findings(Model):
    """What an examination of a host has found that must not pass to another team."""

    node: tuple[str, ...] = ()
    """A node's keys, or its programs that run."""
    volumes: tuple[str, ...] = ()
    """Paths that hold what pods or a team's users wrote."""
    more_volumes: int = 0
    """How many further paths there are."""
    accounts: tuple[str, ...] = ()
    """Logins that Hostward made and has no record of any more."""
    images: tuple[str, ...] = ()
    """The sockets of container runtimes that may still have images which a team pulled."""

    def __bool__(self) -> bool:
        return bool(self.node or self.volumes or self.accounts or self.images)

    @property
    def listed_volumes(self) -> tuple[str, ...]:
        """The paths, for a person. A last entry counts those that are left out."""
        return (*self.volumes, f"and {self.more_volumes:,} more") if self.more_volumes else self.volumes


class Disk(Model):
    """A block device."""

    name: str = ""
    """The kernel's name for it."""
    size_bytes: int = 0
    """Its size."""
    rotational: bool = False
    """Whether it spins."""
    model: str = ""
    """Its model."""


class Nic(Model):
    """A network interface."""

    name: str = ""
    """The kernel's name for it."""
    mac: str = ""
    """Its hardware address."""
    addresses: tuple[str, ...] = ()
    """Its global addresses, with their prefix length."""
    dynamic: tuple[str, ...] = ()
    """Those of them that have a lifetime, as one from DHCP has."""
    default_route: bool = False
    """Whether a default route leaves by it."""
    lower: tuple[str, ...] = ()
    """The interfaces that it is built on, if it is a bond, a bridge or a VLAN."""


class UsedNetwork(Model):
    """An IPv4 network or address that the host depends on."""

    cidr: str = ""
    """The network. An address is a network of one."""
    use: str = ""
    """What it is to the host: Interface, Route, Gateway, Resolver, or Hub for its hub or the proxy before that."""
    interface: str = ""
    """The interface that leads there, for a route."""


class Smbios(Model):
    """What the firmware says. Vendors repeat these values, so they are never used as an identity."""

    uuid: str = ""
    """The system UUID."""
    serial: str = ""
    """The system serial number."""
    vendor: str = ""
    """The maker."""
    product: str = ""
    """The model."""


class DelayFile(Model):
    """A file that sets logind's InhibitDelayMaxSec."""

    path: str = ""
    """Where it is."""
    seconds: int = 0
    """What it sets."""


class Logind(Model):
    """How long programs may delay a shutdown. Left out until the agent has reported."""

    missing: bool = False
    """Whether there is no systemd-logind, or no D-Bus to reach it by."""
    max_delay_seconds: int = 0
    """The longest delay that logind allows now."""
    files: tuple[DelayFile, ...] = ()
    """The files that set it, in the order that logind reads them. The last decides."""
    delayed_by: tuple[str, ...] = ()
    """Who holds a lock that delays a shutdown."""


class Facts(Model):
    """What the host's agent reports about the host."""

    agent_version: str = ""
    """The agent's release."""
    features: tuple[str, ...] = ()
    """What its agent can do that an agent of release 0.1.0 cannot, such as `api-proxy`."""
    hostname: str = ""
    """The kernel's host name."""
    architecture: str = ""
    """As Kubernetes names it: amd64, arm64."""
    os: str = ""
    """The distribution and its version."""
    kernel: str = ""
    """The kernel's release."""
    machine_id: str = field(name="machineID", default="")
    """The content of /etc/machine-id."""
    cpus: int = 0
    """Logical CPUs."""
    cpu_model: str = ""
    """The CPU's model."""
    memory_bytes: int = 0
    """Usable memory."""
    free_mib: int | None = field(name="freeMiB", default=None)
    """Free space in /usr/local or /var/lib, whichever has less. It is rounded down to 128, and stops at 1024."""
    disks: tuple[Disk, ...] = ()
    """Its disks."""
    nics: tuple[Nic, ...] = ()
    """Its interfaces, without those of pods."""
    used_networks: tuple[UsedNetwork, ...] = ()
    """What it depends on outside the networks of those interfaces. A cluster's ranges must not overlap these."""
    link_address: str = ""
    """The IPv4 address from which it dials the hub."""
    cgroup_version: int = 0
    """1 or 2. Agents of release 0.1.0 leave it out."""
    findings: Findings | None = None
    volumes_claim_id: str = field(name="volumesClaimID", default="")
    """The latest claim under which its volumes may have been written."""
    damaged_files: tuple[str, ...] = ()
    """Files of the agent's own that it could not read."""
    smbios: Smbios = field(default_factory=Smbios)
    logind: Logind | None = None
