"""The setting that tells a host what the hub holds about it."""

import msgspec


class HostInfo(msgspec.Struct, frozen=True):
    name: str
    labels: dict[str, str]
    team: str = ""
    pool: str = ""
    machine: str = ""
    version: int = 1
