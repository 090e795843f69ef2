"""Renders the state of a store and its hosts as lines of text, without what differs between two clean runs."""

import collections
import contextlib
import json
import re

from tests.faults.sweep.recorder import at, key_of

_RANDOM_VALUES = [
    (r"\d{4}-\d\d-\d\d[T ][\d:.]+(Z|\+00:00| UTC)?", "TIME"),
    (r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", "ID"),
    (r"([0-9a-f]{2}:){5}[0-9a-f]{2}", "MAC"),
    (r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{40,}=+|[A-Za-z0-9+/]{80,}", "BASE64"),
    (r"(?<![0-9a-z])[0-9a-f]{8,}(?![0-9a-z])", "ID"),
    (r"checked \d+ change", "checked N change"),  # a clean-up that is run again finds less to undo
    (r"10([.-])20[.-]0[.-]\d+", "ADDRESS"),
]
_VOLATILE_FIELDS = {
    *("resourceVersion", "generation", "observedGeneration", "hostsVersion"),
    *("facts", "replica", "instance"),  # free space; and which process has the link
    "spent",  # a network's challenges: each attempt uses one
    "size",  # of a task's steps, in the agent's journal
    *("logs", "transitions"),  # an uninstall's account of how it went
}
_OPAQUE = ("Secret", "CapabilityCheckpoint")
_NOT_COMPARED = re.compile(
    r"/etc/(\w+-|\.pwd\.lock)|/var/log/.*|/var/lib/hostward/(key|hub\.json)(\.spare)?|/var/lib/hostward-volumes/ahead"
)
"""The backups and logs that useradd keeps, files with random content, and the list of files written during a scan."""
_MADE_ON_DEMAND = ("AccessRoster", "CapabilityCheckpoint", "ClusterCheck")
"""Kinds whose number of creations and deletions depends on timing, even with no fault."""


def masked(text):
    for pattern, mask in _RANDOM_VALUES:
        text = re.sub(pattern, mask, text)
    return text


def snapshot(objects, agents):
    lines = []
    for (kind, _, name), obj in objects.items():
        shown = {"metadata": obj["metadata"]} if kind in _OPAQUE else obj
        lines += (f"{kind} {name} {line}" for line in _flat(shown))
        for part in obj.get("status"), *at(obj, "status/conditions", ()):
            if at(part, "observedGeneration") not in (None, at(obj, "metadata/generation")):
                lines.append(f"{kind} {name}: its {part.get('type', 'status')} is of an older generation")
    lines += _unleased(objects)
    for agent in agents:
        for path, mode, text in agent.files():
            if not _NOT_COMPARED.fullmatch(path):
                content = _lines_of(_with_sorted_members(text) if path in ("/etc/group", "/etc/gshadow") else text)
                lines += (f"{agent.name}:{path} {line}" for line in (mode, *content))
    return collections.Counter(masked("\n".join(lines)).split("\n"))


def _unleased(objects):
    """List disagreements between Hosts and leases. Addresses are masked, so the snapshot would not show them."""
    leases = [obj["spec"] for key, obj in objects.items() if key[0] == "AddressLease" and not at(obj, "spec/freeAt")]
    lent = {(each["holder"]["host"], each["address"], each["mac"]) for each in leases}
    hosts = ((key[2], obj) for key, obj in objects.items() if key[0] == "Host")
    shown = {(name, each["address"], each["mac"]) for name, obj in hosts for each in at(obj, "status/addresses", ())}
    return [f"A Host and the leases disagree on {each}" for each in lent ^ shown]


def count_changes(history):
    """Count how often each object was created and deleted, and each Node cordoned."""
    counts, cordoned = collections.Counter(), {}
    for type_, obj in history:
        kind, _, name = key_of(obj)
        if type_ != "MODIFIED" and kind not in _MADE_ON_DEMAND:
            counts[masked(f"{type_} {kind} {name}")] += 1
        if kind == "Node":
            now = obj["spec"].get("unschedulable", False)
            counts[f"CORDONED {name}"] += now and not cordoned.get(name)
            cordoned[name] = now
    return +counts


def difference(wanted, found):
    lines = [f"  - {line}" for line in (wanted - found).elements()] + [f"  + {x}" for x in (found - wanted).elements()]
    return "\n".join(line[:240] for line in sorted(lines, key=lambda line: line[4:])[:30])


def _with_sorted_members(groups):
    """Sort each group's members, since users that are created together reach a host in either order."""
    return re.sub(r"[^:\n]+$", lambda members: ",".join(sorted(members[0].split(","))), groups, flags=re.MULTILINE)


def _lines_of(text):
    with contextlib.suppress(ValueError):
        if isinstance(document := json.loads(text), dict | list):  # a hex id can happen to be a number
            return _flat(document)
    return text.splitlines()


def _flat(value, path=""):
    if isinstance(value, dict):
        kept = ((name, each) for name, each in value.items() if name not in _VOLATILE_FIELDS)
        return [line for name, each in kept for line in _flat(each, f"{path}.{name}")]
    if isinstance(value, list):
        named = ((each.get("type", "") if isinstance(each, dict) else "", each) for each in value)
        return [line for name, each in named for line in _flat(each, f"{path}[{name}]")]
    return [f"{path} = {value!r}"]
