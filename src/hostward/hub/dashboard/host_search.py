"""Finds hosts by pieces of text, without reading the Host objects at each search."""

import bisect
import re
import textwrap

from hostward.api.hosts import Host
from hostward.api.names import DECLARED_MAC
from hostward.hub.web.teams import for_team
from hostward.kube.informer import Informer

_HEX = "[0-9a-f]"
_MAC_WITHOUT_COLONS = re.compile(rf"{_HEX}{{2}}(-{_HEX}{{2}}){{2,}}|{_HEX}{{4}}(\.{_HEX}{{4}}){{1,2}}|{_HEX}{{12}}")
"""Three or more bytes with dashes, as Windows prints them; with dots, as switches do; or all six, as on a sticker."""


class HostSearchIndex:
    """Keeps the searchable text of each host, and the hosts' names in order."""

    def __init__(self, hosts: Informer[Host]) -> None:
        self._texts: dict[str, str] = {}
        self._texts_for_teams: dict[str, str] = {}
        """The same without what a host's team may not see, which a search would otherwise reveal."""
        for host in hosts.all():
            self._index(host)
        self._names = sorted(self._texts)
        hosts.subscribe(self._changed)

    def find(self, words: str, *among: set[str], as_team: bool) -> list[str]:
        """Give the sorted names of the hosts that match every word and are in each set of `among`.

        The caller must not change the list.
        """
        texts = self._texts_for_teams if as_team else self._texts
        names = sorted(among[0].intersection(*among[1:])) if among else self._names
        for word in set(words.lower().split()):
            if _MAC_WITHOUT_COLONS.fullmatch(word):
                mac = ":".join(textwrap.wrap(re.sub("[-.]", "", word), 2))
                names = [name for name in names if word in texts[name] or mac in texts[name]]
            else:
                names = [name for name in names if word in texts[name]]
        return names

    def _changed(self, old: Host | None, new: Host | None) -> None:
        if new:
            if new.name not in self._texts:
                bisect.insort(self._names, new.name)
            self._index(new)
        elif old and old.name in self._texts:
            del self._texts[old.name], self._texts_for_teams[old.name]
            del self._names[bisect.bisect_left(self._names, old.name)]

    def _index(self, host: Host) -> None:
        self._texts[host.name] = text = _text_of(host)
        self._texts_for_teams[host.name] = _text_of(for_team(host)) if host.status.addresses else text


def _text_of(host: Host) -> str:
    facts, spec = host.status.facts, host.spec
    identity = (host.name, facts.hostname, facts.smbios.serial, facts.smbios.uuid, spec.southbound_guid, facts.os)
    nics = (word for nic in facts.nics for word in (nic.mac, *nic.addresses))
    leases = (f"{each.address}/{each.prefix_length} {each.mac}" for each in host.status.addresses)
    declared_mac = host.metadata.annotations.get(DECLARED_MAC, "").replace("-", ":")
    holders = (str(each.key) for each in (spec.pool, spec.machine) if each)
    labels = map("=".join, host.metadata.labels.items())
    return " ".join((*identity, *nics, *leases, declared_mac, *holders, *labels)).lower()
