"""The network broker's messages. The hub that lends a network reads the requests, and the pool's hub the answers."""

import hashlib
from enum import IntEnum, StrEnum
from typing import Annotated, ClassVar, NamedTuple

import msgspec
from msgspec import Meta, field

from hostward.base.errors import HostwardError
from hostward.wire.patterns import IPV4, LABEL, MAC, whole

MEMBERS_LIMIT = 200
"""Of one request."""

_NAME = "[a-z0-9][-.a-z0-9]{0,252}"
_TEAM = f"{LABEL}[.]{LABEL}"
Label = Annotated[str, Meta(pattern=whole(LABEL))]
Team = Annotated[str, Meta(pattern=whole(_TEAM), description="hub.namespace")]
Name = Annotated[str, Meta(pattern=whole(_NAME))]
PoolName = Annotated[str, Meta(pattern=whole(f"{_TEAM}[.]{_NAME}"), description="hub.namespace.pool")]
Address = Annotated[str, Meta(pattern=whole(IPV4))]
AddressOrNone = Annotated[str, Meta(pattern=whole(f"({IPV4})?"), description="An IPv4 address, or empty for none.")]
Mac = Annotated[str, Meta(pattern=whole(MAC), description="In lower case.")]
Token = Annotated[str, Meta(max_length=4096)]


class Pool(NamedTuple):
    """The full name of a pool: its hub, its namespace and its name."""

    hub: str
    namespace: str
    name: str

    @staticmethod
    def of(poolname: str) -> "Pool":
        hub, _, rest = poolname.partition(".")
        return Pool(hub, *rest.partition(".")[::2])

    @property
    def team(self) -> str:
        return f"{self.hub}.{self.namespace}"

    def __str__(self) -> str:
        return ".".join(self)


class Code(IntEnum):
    """0: no error. 1: any other error. 2: a signature or a certificate did not pass its check."""

    NO_ERROR = 0
    OTHER_ERROR = 1
    CHECK_CERTIFICATE_ERROR = 2


class Refusal(HostwardError):
    """The broker has refused a request, or has not answered."""

    def __init__(self, status: int, message: str, code: Code = Code.OTHER_ERROR) -> None:
        """`status` is HTTP's, or 0 if the broker gave no answer."""
        super().__init__(message)
        self.status = status
        self.code = code


class _Message(msgspec.Struct, frozen=True, rename="camel"):
    pass


class GetChallengeRequest(_Message, frozen=True):
    """Asks the broker for a challenge for one pool."""

    poolname: PoolName


class GetChallengeResponse(_Message, frozen=True):
    """A challenge, which the pool's hub must sign."""

    challenge: Token


class SignChallengeRequest(_Message, frozen=True):
    """Asks a pool's own hub to sign a challenge."""

    challenge: Token


class SignChallengeResponse(_Message, frozen=True):
    """A challenge with its signature."""

    challenge: Token
    signed_challenge: Token = field(name="signedchallenge")


class PoolRequest(_Message, frozen=True):
    """`signature` is the `signedchallenge` of the pool's hub."""

    poolname: PoolName
    binding_name: Label
    signature: Token


class PoolBinding(_Message, frozen=True):
    """One pool that is bound to the network."""

    pool_name: PoolName
    binding_name: Label


class GetPoolListResponse(_Message, frozen=True):
    """The pools that are bound to the network."""

    poollist: tuple[PoolBinding, ...]


class DhcpServerIpRequest(_Message, frozen=True):
    """Names a team's own DHCP server, to which requests are relayed."""

    WHEN_INVALID: ClassVar[str] = "dhcpServerIp must be an IPv4 address, or empty. IPv6 is not supported."
    """What the hub answers in place of the decoder's error."""

    dhcp_server_ip: AddressOrNone


class ErrorResponse(_Message, frozen=True):
    """The signer's refusal."""

    message: str


class ErrorResponseNetdef(_Message, frozen=True):
    """The broker's refusal or, with code 0, its word that a change is made."""

    code: Code
    message: str


class Standing(StrEnum):
    """Bound: it is offered by DHCP, and given up when its pool is unbound. Quarantined: it is offered, and kept until
    its host is clean. Detached: it is not offered, and kept because an install on its host may still use it."""

    BOUND = "Bound"
    QUARANTINED = "Quarantined"
    DETACHED = "Detached"


class Member(_Message, frozen=True):
    """A host of a pool. In a request, `address` is the one that it had, which it gets again if that is free."""

    host: Label
    mac: Mac
    standing: Standing = Standing.BOUND
    address: AddressOrNone = ""


class NicChoice(_Message, frozen=True):
    """What the pool's binding asks of a NIC. Empty: anything."""

    interface: Annotated[str, Meta(max_length=32)] = ""
    mac_prefix: Annotated[str, Meta(max_length=17)] = ""


class MemberList(_Message, frozen=True):
    """A change to the hosts of a bound pool."""

    prefix_length: Annotated[int, Meta(ge=0, le=32)]
    gateway: AddressOrNone
    dns: Annotated[tuple[Address, ...], Meta(max_length=8)]
    nic: NicChoice
    members: tuple[Member, ...]


class MembersRequest(_Message, frozen=True):
    """Hosts that are new or changed, and those that are gone. Only the pool's hub itself makes the signature."""

    members: Annotated[tuple[Member, ...], Meta(max_length=MEMBERS_LIMIT)]
    gone: Annotated[tuple[Label, ...], Meta(max_length=MEMBERS_LIMIT)]
    signature: Token

    def digest(self) -> str:
        lines = [f"+{each.host} {each.mac} {each.standing} {each.address}\n" for each in self.members]
        return hashlib.sha256("".join([*lines, *(f"-{host}\n" for host in self.gone)]).encode()).hexdigest()


class Refused(_Message, frozen=True):
    """A host that got no address, and why."""

    host: Label
    reason: Annotated[str, Meta(max_length=64, description="Such as Exhausted or MacConflict.")]
    message: Annotated[str, Meta(max_length=1024)]


class MembersResponse(_Message, frozen=True):
    """Each member of the request is in one of the lists."""

    members: tuple[Member, ...]
    refused: tuple[Refused, ...]
