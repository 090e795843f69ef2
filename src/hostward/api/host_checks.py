"""A request to run the preflight alone on a host. It is an annotation on the Host, which the asker removes."""

import re
from dataclasses import dataclass

from hostward.api.hosts import Host
from hostward.api.meta import Key
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.tasks import Action, task_name

_PREFIX = "check.hostward.dev/"
_ID = re.compile(r"[0-9a-f]{10}")
_VALUE = re.compile(r"(worker|control-plane)(?: ([-a-z0-9]{1,63})/([-.a-z0-9]{1,253}))?")


@dataclass(frozen=True)
class HostCheck:
    id: str
    """Ten hex digits. Each request has its own annotation, so two people can check one host at once."""
    control_plane: bool = False
    cluster: Key | None = None
    """The cluster that the host would join. Left out: a new one, with the default settings."""

    @property
    def annotation(self) -> str:
        return _PREFIX + self.id

    @property
    def value(self) -> str:
        role = "control-plane" if self.control_plane else "worker"
        return f"{role} {self.cluster}" if self.cluster else role

    def task_on(self, host: str) -> Key:
        return Key(SYSTEM_NAMESPACE, task_name(Action.PREFLIGHT, host, self.id, 1))


def checks_asked_of(host: Host) -> dict[str, HostCheck]:
    """Give the requests by their id. One that cannot be read counts as not there."""
    found = {}
    for name, value in host.metadata.annotations.items():
        if not name.startswith(_PREFIX):
            continue
        id_, words = name.removeprefix(_PREFIX), _VALUE.fullmatch(value)
        if words and _ID.fullmatch(id_):
            cluster = Key(words[2], words[3]) if words[2] else None
            found[id_] = HostCheck(id_, words[1] == "control-plane", cluster)
    return found
