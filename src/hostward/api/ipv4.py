"""Types for IPv4 addresses in resources, and CEL expressions on them that need no library of a newer API server."""

import re
from typing import Annotated

from msgspec import Meta

from hostward.api.schema import Rule

# The same as `wire.patterns`, which this layer cannot import.
_OCTET = "(25[0-5]|2[0-4][0-9]|1[0-9][0-9]|[1-9]?[0-9])"
ADDRESS = f"{_OCTET}([.]{_OCTET}){{3}}"
MAC = r"^[0-9a-fA-F]{2}(:[0-9a-fA-F]{2}){5}$"
NO_IPV6 = "IPv6 is not supported"
SHORTEST_PREFIX, LONGEST_PREFIX = 8, 30


def _checked(pattern: str, example: str) -> Meta:
    """Validate a field by CEL rules. A pattern's refusal would not say that IPv6 is unsupported."""
    rules = (
        Rule("!self.contains(':')", f"{NO_IPV6}: write {example}"),
        Rule(f"self.contains(':') || self.matches('^{pattern}$')", f"write {example}"),
    )
    return Meta(max_length=64, extra={"rules": rules})


Address = Annotated[str, _checked(ADDRESS, "an IPv4 address, such as 10.20.0.5")]
Cidr = Annotated[
    str, _checked(f"{ADDRESS}/([89]|[12][0-9]|30)", "an IPv4 network from /8 to /30, such as 10.20.0.0/24")
]
Mac = Annotated[str, Meta(pattern=MAC, max_length=17)]


def is_ipv4(text: str) -> bool:
    """Say whether the text is an IPv4 address in dotted form."""
    return bool(re.fullmatch(ADDRESS, text))


def cel_number(address: str) -> str:
    """Give a CEL expression for an address as a number."""
    return "(" + " + ".join(f"int({address}.split('.')[{i}]) * {256 ** (3 - i)}" for i in range(4)) + ")"


def cel_within(address: str, cidr: str) -> str:
    """Give a CEL expression that says whether an address is in a network."""
    sizes = [2 ** (32 - length) for length in range(SHORTEST_PREFIX, LONGEST_PREFIX + 1)]
    size = f"{sizes}[int({cidr}.split('/')[1]) - {SHORTEST_PREFIX}]"
    base = cel_number(f"{cidr}.split('/')[0]")
    return f"({cel_number(address)} / {size} == {base} / {size})"
