"""Cases for the limits that the store enforces through the CRDs."""

import base64

from hostward.api import crds
from tests.faults.limits.cases import Table, names

CASES = Table()
_KINDS = {cls.KIND.name: cls.KIND for cls in crds.KINDS}
_KEY = base64.b64encode(bytes(32)).decode()
_LEAST = {
    "Host": {"publicKey": _KEY},
    "HostUser": {"login": "a"},
    "HostGrant": {"namespace": "a"},
    "JoinToken": {"secretHash": "0" * 64, "expiresAt": "2030-01-01T00:00:00Z"},
    "HostwardMachine": {"cluster": "a"},
    "NetworkDefinition": {"cidr": "10.0.0.0/16"},
    "Network": {"definition": "a"},
    "NodeMaintenance": {"cluster": "a", "node": "a"},
    "ClusterUpgrade": {"cluster": "a", "targetVersion": "v1.34.3"},
}


def apply(site, kind_name, spec, name="a"):
    kind = _KINDS[kind_name]
    body = {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}}
    body["spec"] = _LEAST.get(kind_name, {}) | spec
    path = kind.path(site.team if kind.namespaced else "")
    return site.client.request("POST", path, body, params={"dryRun": "All", "fieldValidation": "Strict"})


def each(key, count, **rest):
    return [{key: name, **rest} for name in names(count)]


def seconds(count):
    return f"{count}s"


def letters(count):
    return "a" * count


def labels(count):
    return dict.fromkeys(names(count), "a")


def reservations(count):
    return [{"address": f"10.0.{1 + n // 200}.{1 + n % 200}"} for n in range(count)]


for row, figure, kind, field, value in [
    ("SSH keys", "64", "HostUser", "keys", names),
    ("SSH keys", "8,192", "HostUser", "keys", lambda n: [letters(n)]),
    ("A user's", "16", "HostUser", "groups", names),
    ("A user's", "32", "HostUser", "login", letters),
    ("A user's", "32", "HostUser", "groups", lambda n: [letters(n)]),
    ("Folders to wipe", "64", "HostwardMachine", "wipe", lambda n: {"folders": names(n, "/srv/a")}),
    ("Labels in", "64", "JoinToken", "labels", labels),
    ("Labels in", "64", "HostPool", "selector", lambda n: {"matchLabels": labels(n)}),
    ("Labels in", "64", "HostGrant", "selector", lambda n: {"matchExpressions": each("key", n, operator="Exists")}),
    ("A pool's", "100,000", "HostPool", "replicas", int),
    ("A pool's", "100,000", "HostGrant", "maxHosts", int),
    ("A network's", "256", "NetworkDefinition", "reserved", reservations),
    ("A network's", "32", "NetworkDefinition", "bindings", lambda n: each("name", n)),
    ("A network's", "128", "NetworkDefinition", "users", lambda n: each("name", n, kind="Team")),
    ("A network's", "128", "NetworkDefinition", "signers", lambda n: each("hub", n, publicKey=_KEY)),
    ("Pools of one Network", "64", "Network", "pools", lambda n: each("poolName", n)),
    ("A machine's `shut", "24h", "HostwardMachine", "shutdownGracePeriod", seconds),
    ("A maintenance's reason", "256", "NodeMaintenance", "reason", letters),
    ("An upgrade's `waves`", "10", "ClusterUpgrade", "waves", lambda n: [{"size": 1}] * n),
    ("An upgrade's `waves`", "500", "ClusterUpgrade", "skipNodes", names),
    ("An upgrade's `waves`", "24h", "ClusterUpgrade", "nodeTimeout", seconds),
    ("`agents upgrade`", "1,000", "AgentUpgrade", "maxParallel", int),
    ("`agents upgrade`", "1h", "AgentUpgrade", "connectTimeout", seconds),
]:
    CASES.refuses(row, figure, rf"{field}.* {figure.replace(',', '')}\b", f"{kind}.{field}")(
        lambda site, n, kind=kind, field=field, value=value: apply(site, kind, {field: value(n)})
    )


@CASES.refuses("`agents upgrade`", "15s", "15s", step=-1)
def shortest_connect_timeout(site, count):
    return apply(site, "AgentUpgrade", {"connectTimeout": seconds(count)})


@CASES.refuses("A capability's conf", "24", "24 levels")
def capability_nesting(site, count):
    config = {}
    for _ in range(count - 1):
        config = {"a": config}
    return apply(site, "ClusterCapability", {"cluster": "a", "capability": "topology", "config": config})


@CASES.refuses("Names of", "63", "63")
def host_name(site, count):
    return apply(site, "Host", {}, letters(count))
