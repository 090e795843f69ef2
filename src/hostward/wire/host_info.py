"""The `host` setting, which tells a host what the hub has recorded about it."""

import msgspec


class HostInfo(msgspec.Struct, frozen=True):
    """A host's name and labels, and the team, pool and machine that have it."""

    name: str
    labels: dict[str, str]
    team: str = ""
    pool: str = ""
    machine: str = ""
    version: int = 1
