"""Runs real pods on two nodes under network policies, and finds out which can reach which."""

import json
from concurrent.futures import ThreadPoolExecutor

from hostward.lab import images
from tests.support.lab_site import until

PORTS = (80, 8080, 8085, 9000)
"""Every pod listens on these."""
LISTEN = f"for port in {' '.join(map(str, PORTS))}; do httpd -p 0.0.0.0:$port -h /; done"
_HOST_PORT, _WEB_NODE_PORT, _AUDITOR_NODE_PORT = 7070, 30070, 30071
_TO_WEB_1 = {"service", "node port", "host port"}
"""The addresses of web-1 that its own node translates."""
_TO_AUDITOR = {"remote node port"}
"""The address of the auditor that the other node translates and forwards."""
_TRY = "for to in %s; do (nc -w 1 ${to%%:*} ${to#*:} -e true 2>/dev/null && echo $to) & done; wait"


def pod(namespace, name, node, script="", *, web_port=80, host_network=False, probed=False, **labels):
    container = {"name": "main", "image": images.BUSYBOX, "command": ["sh", "-c", f"{script or LISTEN}; exec /pause"]}
    if not host_network:
        container["ports"] = [{"name": "web", "containerPort": web_port}]
    if probed:
        container["readinessProbe"] = {"tcpSocket": {"port": 9000}, "periodSeconds": 1}
    spec = {"nodeName": node, "containers": [container], "hostNetwork": host_network}
    spec["terminationGracePeriodSeconds"] = 0
    metadata = {"namespace": namespace, "name": name, "labels": {"app": name, **labels}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def policy(namespace, name, selected=None, **rules):
    """Return a NetworkPolicy that isolates the selected pods in each direction given, `ingress` or `egress`."""
    spec = {"podSelector": {"matchLabels": selected or {}}, "policyTypes": [each.title() for each in rules], **rules}
    metadata = {"namespace": namespace, "name": name}
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec}


def node_port_service(namespace, name, app, node_port):
    ports = [{"port": 70, "targetPort": "web", "nodePort": node_port}]
    spec = {"type": "NodePort", "selector": {"app": app}, "ports": ports}
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"namespace": namespace, "name": name}, "spec": spec}


def node_reaches(node, address):
    return node.run("curl", "--silent", "--noproxy", "*", "--max-time", "1", address, check=False).returncode == 0


def pods_with(**labels):
    return {"podSelector": {"matchLabels": labels}}


def namespaces_with(**labels):
    return {"namespaceSelector": {"matchLabels": labels}}


def apply(shop, *objects):
    """Apply objects, with retries, since a new namespace accepts no pod until it has its service account."""
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    until(lambda: shop.kubectl("apply", "-f", "-", stdin=listed), 60)


def addresses_once_ready(shop, namespace, *names):
    shop.kubectl("wait", "-n", namespace, "--for=condition=Ready", "--timeout=2m", *(f"pod/{name}" for name in names))
    found = json.loads(shop.kubectl("get", "pods", "-n", namespace, "-o", "json").stdout)["items"]
    return {each["metadata"]["name"]: each["status"].get("podIP") for each in found}


def reached_from(shop, namespace, name, targets):
    """Return those of the targets, each `ADDRESS:PORT`, to which the pod can open a connection."""
    return set(shop.kubectl("exec", "-n", namespace, name, "--", "sh", "-c", _TRY % " ".join(targets)).stdout.split())


class Matrix:
    """Servers and clients in `shop`, and clients in `audit`. Each sort of rule is tried within and between nodes."""

    def __init__(self, shop):
        self.shop = shop
        first, second = (host.name for host in shop.lab.hosts)
        namespaces = [
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"team": name}}}
            for name in ("shop", "audit")
        ]
        pods = [
            pod("shop", "web-1", first, role="web", probed=True),
            pod("shop", "web-2", second, role="web", web_port=8080),
            pod("shop", "till", second),
            pod("audit", "till-copy", first, app="till"),
            pod("audit", "auditor", first),
        ]
        pods[0]["spec"]["containers"][0]["ports"][0]["hostPort"] = _HOST_PORT
        apply(
            shop,
            *namespaces,
            policy("shop", "deny-all", ingress=[], egress=[]),
            node_port_service("shop", "web", "web-1", _WEB_NODE_PORT),
            node_port_service("audit", "auditor", "auditor", _AUDITOR_NODE_PORT),
            *pods,
        )
        self.namespaces = {each["metadata"]["name"]: each["metadata"]["namespace"] for each in pods}
        self.addresses = addresses_once_ready(shop, "shop", "web-1", "web-2", "till")  # the kubelet's probe passes
        self.addresses |= addresses_once_ready(shop, "audit", "till-copy", "auditor")
        service_address = shop.kubectl("get", "-n", "shop", "service/web", "-o", "jsonpath={.spec.clusterIP}").stdout
        self.targets = {f"{at}:{port}": f"{name}:{port}" for name, at in self.addresses.items() for port in PORTS}
        self._service_address = service_address
        self.translated = {
            f"{service_address}:70": "service",
            f"{shop.lab.hosts[0].address}:{_WEB_NODE_PORT}": "node port",
            f"{shop.lab.hosts[0].address}:{_HOST_PORT}": "host port",
            f"{shop.lab.hosts[1].address}:{_AUDITOR_NODE_PORT}": "remote node port",
        }
        self.targets |= self.translated
        self.targets |= {f"{host.address}:10250": host.name for host in shop.lab.hosts}

    def observe(self):
        """Return, for each pod, the names of the targets that it reaches, other than itself."""

        def row(name):
            found = {self.targets[each] for each in reached_from(self.shop, self.namespaces[name], name, self.targets)}
            return found - all_ports(name)

        with ThreadPoolExecutor(len(self.namespaces)) as pool:
            return dict(zip(self.namespaces, pool.map(row, self.namespaces), strict=True))

    def _missed_by_first_node(self):
        first = self.shop.lab.hosts[0]
        route = f"{self._service_address} dev eth0"  # a lab host has no default route, and a socket needs some route
        first.sh(f"ip route add {route}")
        try:
            return [name for at, name in self.translated.items() if not node_reaches(first, at)]
        finally:
            first.sh(f"ip route delete {route}")

    def assert_is(self, expected):
        """Assert what each pod reaches, and that the first node reaches its own pods at each translated address."""

        def matches():
            assert self.observe() == expected
            missed = self._missed_by_first_node()
            assert not missed, missed
            return True

        until(matches, 30)

    def under_deny_all(self):
        nodes = {host.name for host in self.shop.lab.hosts} | _TO_AUDITOR
        closed = {"web-1": set(_TO_WEB_1), "web-2": set(), "till": set()}  # a pod can always reach itself
        return closed | {"till-copy": all_ports("auditor") | nodes, "auditor": all_ports("till-copy") | nodes}

    def allow_some(self):
        """Apply a rule of each sort, and return what each pod should then reach."""
        first, second = self.shop.lab.hosts
        from_till = {"from": [pods_with(app="till")], "ports": [{"port": "web"}]}
        from_auditor = {"from": [namespaces_with(team="audit") | pods_with(app="auditor")]}
        from_auditor["ports"] = [{"port": 8080, "endPort": 8090}]
        all_but_auditor = {"cidr": "10.244.0.0/16", "except": [f"{self.addresses['auditor']}/32"]}
        from_block = {"from": [{"ipBlock": all_but_auditor}], "ports": [{"port": 9000}]}
        one_node = {"cidr": f"{first.address.rpartition('.')[0]}.0/24", "except": [f"{second.address}/32"]}
        from_web = [
            {"to": [{"ipBlock": one_node}]},
            {"to": [namespaces_with(team="audit")], "ports": [{"port": 8085}]},
        ]
        apply(
            self.shop,
            policy("shop", "web", {"role": "web"}, ingress=[from_till, from_auditor, from_block], egress=from_web),
            policy(
                "shop", "till", {"app": "till"}, egress=[{"to": [pods_with(role="web")], "ports": [{"port": "web"}]}]
            ),
        )
        expected = self.under_deny_all()
        expected["till"] = {"web-1:80", "web-2:8080", "service"}
        expected["auditor"] |= {"web-1:8080", "web-1:8085", "web-2:8080", "web-2:8085"}
        expected["till-copy"] |= {"web-1:9000", "web-2:9000"}
        expected["web-2"] = {first.name, "auditor:8085", "till-copy:8085"}
        expected["web-1"] = expected["web-2"] | _TO_WEB_1
        return expected


def all_ports(name):
    return {f"{name}:{port}" for port in PORTS}
