"""The variables that a template can read about its host, under cloud-init's names."""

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
    """A host's address on one Network."""

    address: ipaddress.IPv4Interface
    gateway: str = ""
    dns: tuple[str, ...] = ()
    mac: str = ""
    interface: str = ""


class _AnyNetwork(dict[str, object]):
    def __missing__(self, name: str) -> object:
        return _network_variables(
            Lease(ipaddress.IPv4Interface("192.0.2.1/24"), "192.0.2.254", ("192.0.2.53",), "02:00:00:00:00:01", "eth0")
        )


@dataclass(frozen=True)
class HostVariables:
    """The facts about one host from which a template's variables are made."""

    hostname: str
    instance_id: str
    provider_id: str
    addresses: tuple[str, ...] = ()
    """Bare IP addresses, best first."""
    uuid: str = ""
    """The host's SMBIOS UUID, or its GUID."""
    networks: Mapping[str, Lease] | None = None
    """The host's leases, by Network name. With None, every Network that a template asks for exists."""


ANY_HOST = HostVariables(
    "host", "instance", "hostward://host/claim", ("192.0.2.1", "2001:db8::1"), "00000000-0000-4000-8000-000000000000"
)
"""A host that has every variable, for checking data before a real host is chosen."""


def instance_data(host: HostVariables) -> dict[str, object]:
    """Return a template's variables.

    The addresses and the UUID come from the host itself, so invalid values are left out.
    """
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
    networks = (
        _AnyNetwork() if host.networks is None else {n: _network_variables(each) for n, each in host.networks.items()}
    )
    meta_data["networks"] = networks
    return {**_with_hyphens(top | cloud), "v1": v1, "ds": {"meta_data": meta_data}}


def _network_variables(lease: Lease) -> dict[str, object]:
    address = lease.address
    place = {"address": str(address.ip), "prefix_length": address.network.prefixlen, "netmask": str(address.netmask)}
    return place | {"gateway": lease.gateway, "dns": list(lease.dns), "mac": lease.mac, "interface": lease.interface}


def _with_hyphens(values: dict[str, str]) -> dict[str, str]:
    return values | {name.replace("_", "-"): value for name, value in values.items()}
