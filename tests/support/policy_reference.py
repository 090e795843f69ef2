"""Generates random clusters, and evaluates NetworkPolicy by Kubernetes' rules with no code shared with the enforcer.

Objects are dictionaries, as the API gives them.
"""

from ipaddress import ip_address, ip_network

LOCAL = [f"10.244.0.{number}" for number in (2, 3, 4, 9)]
REMOTE = ["10.244.1.2", "10.244.1.3", "10.244.2.7"]
EXTERNAL = ["198.51.100.7", "198.51.100.200"]
PORTS = (80, 81, 82, 90)
_NAMESPACES = ("a", "b")
_BLOCKS = [
    {"cidr": "0.0.0.0/0"},
    {"cidr": "0.0.0.0/0", "except": ["10.244.0.0/16", "198.51.100.128/25"]},
    {"cidr": "10.244.0.0/16", "except": ["10.244.0.2/31", "10.244.0.3/32", "10.244.1.3/32"]},
    {"cidr": "198.51.100.0/24", "except": ["198.51.100.0/29"]},
    {"cidr": "10.244.0.9/29"},
    {"cidr": "::/0"},
]


def random_cluster(random):
    """Return pods, namespaces and policies."""

    def some(make, most):
        return [make() for _ in range(random.randint(0, most))]

    def labels():
        return {key: random.choice("xy") for key in "kl" if random.random() < 0.7}

    def selector():
        key, operator = random.choice("kl"), random.choice(["In", "NotIn", "Exists", "DoesNotExist"])
        values = {"values": random.sample("xy", random.randint(1, 2))} if operator.endswith("In") else {}
        expression = {"key": key, "operator": operator, **values}
        return random.choice([{}, {"matchLabels": {key: random.choice("xy")}}, {"matchExpressions": [expression]}])

    def peer():
        pods, namespaces = {"podSelector": selector()}, {"namespaceSelector": selector()}
        return random.choice([pods, namespaces, pods | namespaces, {"ipBlock": random.choice(_BLOCKS)}])

    def port():
        first = random.choice(PORTS)
        forms = [{}, {"port": first}, {"port": "web"}, {"port": first, "endPort": first + random.randint(0, 9)}]
        return {"protocol": random.choice(["TCP", "UDP", "UDP", "SCTP"]), **random.choice(forms)}

    def pod(address):
        named = {"name": "web", "containerPort": random.choice(PORTS), "protocol": random.choice(["TCP", "UDP"])}
        metadata = {"name": address, "namespace": random.choice(_NAMESPACES), "labels": labels()}
        spec = {"containers": [{"ports": random.choice([[], [named], [named]])}]}
        return {"metadata": metadata, "spec": spec, "status": {"podIP": address}}

    def policy(number):
        spec = {
            "podSelector": selector(),
            "policyTypes": random.choice([["Ingress"], ["Egress"], ["Ingress", "Egress"]]),
            "ingress": some(lambda: {"from": some(peer, 2), "ports": some(port, 3)}, 2),
            "egress": some(lambda: {"to": some(peer, 2), "ports": some(port, 3)}, 2),
        }
        return {"metadata": {"name": f"p{number}", "namespace": random.choice(_NAMESPACES)}, "spec": spec}

    namespaces = [{"metadata": {"name": name, "labels": labels()}} for name in _NAMESPACES]
    return list(map(pod, LOCAL + REMOTE)), namespaces, list(map(policy, range(random.randint(1, 6))))


def node_allows(cluster, client, server, protocol, port):
    """Return whether the node that has the addresses `LOCAL` must let the connection through."""
    may_send = client not in LOCAL or _allows(cluster, "Egress", client, server, protocol, port)
    return may_send and (server not in LOCAL or _allows(cluster, "Ingress", client, server, protocol, port))


def _allows(cluster, direction, client, server, protocol, port):
    pods, namespaces, policies = cluster
    pod_at = {each["status"]["podIP"]: each for each in pods}
    own, other = (pod_at[client], server) if direction == "Egress" else (pod_at[server], client)
    namespace_labels = {each["metadata"]["name"]: each["metadata"]["labels"] for each in namespaces}

    def is_peer(peer):
        if "ipBlock" in peer:
            block = peer["ipBlock"]
            inside = [
                ip_address(other) in ip_network(each, False) for each in (block["cidr"], *block.get("except", ()))
            ]
            return inside[0] and not any(inside[1:])
        if other not in pod_at:
            return False
        metadata = pod_at[other]["metadata"]
        if "namespaceSelector" in peer:
            in_namespace = _selects(peer["namespaceSelector"], namespace_labels[metadata["namespace"]])
        else:
            in_namespace = metadata["namespace"] == own["metadata"]["namespace"]
        return in_namespace and _selects(peer.get("podSelector", {}), metadata["labels"])

    def is_port(entry):
        if entry["protocol"] != protocol:
            return False
        if entry.get("port") == "web":
            declared = pod_at[server]["spec"]["containers"][0]["ports"] if server in pod_at else []
            return {"name": "web", "containerPort": port, "protocol": protocol} in declared
        return "port" not in entry or entry["port"] <= port <= entry.get("endPort", entry["port"])

    isolated = False
    for policy in policies:
        spec = policy["spec"]
        if policy["metadata"]["namespace"] != own["metadata"]["namespace"] or direction not in spec["policyTypes"]:
            continue
        if not _selects(spec["podSelector"], own["metadata"]["labels"]):
            continue
        isolated = True
        for rule in spec[direction.lower()]:
            peers = rule["to" if direction == "Egress" else "from"]
            if (not peers or any(map(is_peer, peers))) and (not rule["ports"] or any(map(is_port, rule["ports"]))):
                return True
    return not isolated


def _selects(selector, labels):
    tests = [labels.get(key) == value for key, value in selector.get("matchLabels", {}).items()]
    for each in selector.get("matchExpressions", ()):
        present, listed = each["key"] in labels, labels.get(each["key"]) in each.get("values", ())
        tests.append(
            {"In": listed, "NotIn": not listed, "Exists": present, "DoesNotExist": not present}[each["operator"]]
        )
    return all(tests)
