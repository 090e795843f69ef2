"""Checks the invariants that must hold after every single write."""

import collections

from hostward.api import names
from hostward.wire.notice import PREFIX
from tests.faults.sweep.recorder import at, key_of


def violations(history):
    """Replay the store's history, and return each invariant that was ever violated, once."""
    store, found = collections.defaultdict(dict), {}
    for type_, obj in history:
        kind, _, name = key_of(obj)
        old = store[kind].pop(name, None)
        if type_ != "DELETED":
            store[kind][name] = obj
        for problem in (*_violations_in_change(store, old, obj), *_violations_in_state(store)):
            found.setdefault(problem, f"{problem} (at the write to {kind} {name})")
    return list(found.values())


def _violations_in_change(store, old, new):
    kind, _, name = key_of(new)
    if kind == "Host" and old:
        for claim in "spec/machine/id", "spec/pool/id":
            if at(old, claim) and at(new, claim) not in (None, at(old, claim)):
                yield f"Host {name} passed straight from one holder to another"
        before, after = ({each["address"] for each in at(host, "status/addresses", ())} for host in (old, new))
        if before and after and before != after:
            yield f"Host {name} was moved to another address"
        if at(old, "spec/dirty") and not at(new, "spec/dirty") and at(new, "spec/publicKey"):
            tasks = (task for task in store["HostTask"].values() if task["spec"]["action"] == "CleanUp")
            own = (task for task in tasks if task["spec"]["claimID"] == old["spec"]["claimID"])
            if not any(at(task, "status/phase") == "Succeeded" for task in own):
                yield f"Host {name} was called clean with no checked clean-up"
        if not at(old, "spec/pool") and (pool := store["HostPool"].get(at(new, "spec/pool/name"))):
            held = sum(at(host, "spec/pool/name") == key_of(pool)[2] for host in store["Host"].values())
            if held > at(pool, "spec/replicas", held):
                yield "A pool took a host beyond its size"
    if (
        kind == "AddressLease"
        and at(new, "spec/freeAt")
        and at(store["Host"].get(new["spec"]["holder"]["host"]), "spec/pool")
    ):
        yield "The address of a host that its pool holds was given up"
    if kind == "HostUserID" and at(old, "spec/revoked") and not at(new, "spec/revoked"):
        yield "A revocation was undone"
    if kind == "JoinToken" and at(new, "spec/used", 0) < at(old, "spec/used", 0):
        yield "A token's use was forgotten"


def _violations_in_state(store):
    hosts = store["Host"].values()
    for field, kind in ("machine", "HostwardMachine"), ("pool", "HostPool"):
        for holder in filter(None, (at(host, f"spec/{field}") for host in hosts)):
            found = store[kind].get(holder["name"])
            is_it = at(found, "metadata/annotations", {}).get(names.ID) == holder["id"]
            if not (is_it and names.CLAIM_FINALIZER in at(found, "metadata/finalizers", ())):
                yield f"A host is held by a {field} that is gone, or that has no finalizer"
    if _has_duplicates(at(host, "spec/machine/id") for host in hosts):
        yield "A machine holds two hosts"
    if _has_duplicates(at(host, "spec/publicKey") for host in hosts):
        yield "One key has two Hosts"
    if _has_duplicates(each["address"] for host in hosts for each in at(host, "status/addresses", ())):
        yield "Two hosts have one address"
    for grant in store["HostGrant"].values():
        if sum(bool(at(host, "spec/pool")) for host in hosts) > at(grant, "spec/maxHosts", len(hosts)):
            yield "A team holds more than its grant allows"
    if sum(at(node, "spec/unschedulable", False) for node in store["Node"].values()) > 1:
        yield "Two nodes are out of service at once"
    guarded = any(at(each, "metadata/finalizers") for each in store["NodeMaintenance"].values())
    for node in store["Node"].values():
        if not guarded and any(name.startswith(PREFIX) for name in at(node, "metadata/annotations", ())):
            yield "A node has a notice that no finalizer guards"


def _has_duplicates(values):
    return any(count > 1 for count in collections.Counter(filter(None, values)).values())
