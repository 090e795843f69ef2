"""What a template may know of its host, under the names that cloud-init gives such things."""

import contextlib
import ipaddress
import re
from collections.abc import Mapping
from dataclasses import dataclass

SUMMARY = (
    "ds.meta_data has hostname, local_hostname, instance_id, provider_id and uuid, and where the host has such an "
    "address, local_ipv4 and local_ipv6. v1 has the same, except hostname and uuid. ds.meta_data.networks.NAME has "
    "address, prefix_length, netmask, gateway, dns, mac and interface, for each Network of the machine's pool"
)


@dataclass(frozen=True)
class Lease:
    """A host's place on one network."""

    address: ipaddress.IPv4Interface
    gateway: str = ""
    dns: tuple[str, ...] = ()
    mac: str = ""
    interface: str = ""


class _AnyNetwork(dict[str, object]):
    def __missing__(self, name: str) -> object:
        return _described(
            Lease(ipaddress.IPv4Interface("192.0.2.1/24"), "192.0.2.254", ("192.0.2.53",), "02:00:00:00:00:01", "eth0")
        )


@dataclass(frozen=True)
class HostVariables:
    hostname: str
    instance_id: str
    provider_id: str
    addresses: tuple[str, ...] = ()
    """Bare IP addresses, best first."""
    uuid: str = ""
    """The host's SMBIOS UUID, or its GUID."""
    networks: Mapping[str, Lease] | None = None
    """By the Network's name. None: it has whichever is asked for."""


ANY_HOST = HostVariables(
    "host", "instance", "hostward://host/claim", ("192.0.2.1", "2001:db8::1"), "00000000-0000-4000-8000-000000000000"
)
"""Has every variable, for checking data before a host is chosen."""


def instance_data(host: HostVariables) -> dict[str, object]:
    """A host reports its own addresses and UUID, so anything else in their place is kept out of the text."""
    addresses = []
    for text in host.addresses:
        with contextlib.suppress(ValueError):
            addresses.append(ipaddress.ip_address(text.partition("%")[0]))
    top = {"local_hostname": host.hostname, "instance_id": host.instance_id}
    common = top | {"provider_id": host.provider_id}
    common |= {f"local_ipv{address.version}": str(address) for address in reversed(addresses)}
    cloud = {"cloud_name": "hostward", "platform": "hostward"}
    # Templates make provider ids of the UUID, and on a board without one the instance id does as well.
    uuid = host.uuid if re.fullmatch(r"[0-9A-Fa-f-]{1,36}", host.uuid) else host.instance_id
    listed = {"addresses": [str(address) for address in addresses]}
    v1 = {**_with_hyphens(common | cloud), **listed}
    meta_data: dict[str, object] = {**_with_hyphens(common | {"hostname": host.hostname, "uuid": uuid}), **listed}
    networks = _AnyNetwork() if host.networks is None else {n: _described(each) for n, each in host.networks.items()}
    meta_data["networks"] = networks
    return {**_with_hyphens(top | cloud), "v1": v1, "ds": {"meta_data": meta_data}}


def _described(lease: Lease) -> dict[str, object]:
    address = lease.address
    place = {"address": str(address.ip), "prefix_length": address.network.prefixlen, "netmask": str(address.netmask)}
    return place | {"gateway": lease.gateway, "dns": list(lease.dns), "mac": lease.mac, "interface": lease.interface}


def _with_hyphens(values: dict[str, str]) -> dict[str, str]:
    return values | {name.replace("_", "-"): value for name, value in values.items()}
