"""Finding hosts by a piece of text, in the order of their names, with no pass over the Hosts themselves."""

import bisect

from hostward.api.hosts import Host
from hostward.kube.informer import Informer


class Directory:
    def __init__(self, hosts: Informer[Host]) -> None:
        self._texts = {host.name: _text_of(host) for host in hosts.all()}
        self._names = sorted(self._texts)
        hosts.subscribe(self._changed)

    def find(self, words: str, *among: set[str]) -> list[str]:
        """The names of those that have every word, and are in each of `among`. Do not change the list."""
        names = sorted(among[0].intersection(*among[1:])) if among else self._names
        for word in words.lower().split()[:8]:
            names = [name for name in names if word in self._texts[name]]
        return names

    def _changed(self, old: Host | None, new: Host | None) -> None:
        if new:
            if new.name not in self._texts:
                bisect.insort(self._names, new.name)
            self._texts[new.name] = _text_of(new)
        elif old and self._texts.pop(old.name, None) is not None:
            del self._names[bisect.bisect_left(self._names, old.name)]


def _text_of(host: Host) -> str:
    """Only what the host's team may see too, or a search would tell it more."""
    facts, spec = host.status.facts, host.spec
    nics = (word for nic in facts.nics for word in (nic.mac, *nic.addresses))
    holders = (str(each.key) for each in (spec.pool, spec.machine) if each)
    labels = map("=".join, host.metadata.labels.items())
    return " ".join((host.name, facts.hostname, facts.smbios.serial, facts.os, *nics, *holders, *labels)).lower()
