"""The chapters of the demo, in order. Each starts from the state that the one before has left."""

from collections.abc import Callable
from dataclasses import dataclass

import yaml

from hostward.base.errors import HostwardError
from hostward.lab import cluster, cluster_agent, hostward_image, images, node_state, sample_shop
from hostward.lab.binaries import RELEASES
from hostward.lab.demo import faults, network_policy, operations
from hostward.lab.demo.session import JOIN, DemoSession
from hostward.lab.hosts import Host
from hostward.lab.processes import wait_for

HOSTS = 3
_OLD, _NEW = RELEASES
_TEAMS = ("red", "blue")
_LONG_COMMAND = "sleep 3600"
_FIND_LONG_COMMAND = ("pgrep", "--list-full", "--full", "--exact", _LONG_COMMAND)
_VOLUME = "/srv/orders"
_ASK_FOR_LEASE = ("udhcpc", "-i", "eth0", "-s", "/bin/true", "-f", "-n", "-q", "-T", "1")


@dataclass(frozen=True)
class Chapter:
    """One titled part of the demo. A feature adds its own to `CHAPTERS`."""

    title: str
    run: Callable[[DemoSession], None]


def enrol(demo: DemoSession) -> None:
    demo.say(
        "The hosts have systemd and curl: no Python, no container runtime, no kubelet, and no route to the internet."
    )
    demo.say("A join token comes with one line to paste on each host.")
    line = demo.hostward_json("token", "create", "--uses", str(len(demo.hosts)))["command"]
    print(f"{line[:70]}... ({len(line)} characters)", flush=True)
    demo.say("The line checks the hub's certificate, fetches the agent from the hub and starts it as a service.")
    for host in demo.hosts:
        demo.on_host(host, "sh", stdin=f"{line}\n", stdin_shown='echo "$LINE"')
    demo.say("Each host has dialled the hub and proved its key. It gets no work until someone approves it.")
    demo.hostward("host", "list")
    demo.hostward("host", "approve", *demo.hosts)
    demo.say("The hub has each host's hardware and software facts.")
    demo.hostward("host", "show", demo.hosts[0])
    demo.say(
        "A check lists everything that would stop an install, and what an install would change. It changes nothing."
    )
    demo.hostward("host", "check", demo.hosts[0])


def lend(demo: DemoSession) -> None:
    host, server = demo.hosts[0], demo.hosts[-1]
    demo.say(f"Two teams share these hosts. Each may take one, and here both may only take {host}.")
    for team in _TEAMS:
        demo.hub_kubectl("create", "namespace", team)
        demo.hostward("grant", "create", team, "--team", team, "-l", f"hostward.dev/name={host}", "--max-hosts", "1")
    demo.say(f"Describe a network for them. {server} gets an address on it, and runs dnsmasq there.")
    demo.on_host(server, "ip", "address", "add", "192.0.2.1/24", "dev", "eth0")
    network = ("--cidr", "192.0.2.0/24", "--range", "192.0.2.100-192.0.2.199", "--team", ",".join(_TEAMS))
    demo.hostward("network", "define", "lan", *network, "--dhcp", f"{server}:eth0")
    demo.say("The red team asks for a host, and for the network. The host gets its address by DHCP.")
    demo.hostward("pool", "create", "web", "--replicas", "1", "-n", "red")
    demo.hostward("network", "attach", "lan", "--pool", "web", "-n", "red")
    demo.on_host(host, *_ASK_FOR_LEASE, "-t", "10")
    demo.say("A host that is in no pool of that network gets no answer.")
    demo.on_host(demo.hosts[1], *_ASK_FOR_LEASE, "-t", "2", exits=1)
    demo.say("The blue team's pool is short, and says why.")
    demo.hostward("pool", "create", "db", "--replicas", "1", "-n", "blue", exits=1)
    demo.say("Red gives the host back. It is cleaned, the clean-up is checked, and only then does blue get it.")
    demo.hostward("pool", "scale", "web", "0", "-n", "red", "--yes")
    demo.hub_kubectl("wait", "-n", "blue", "hostpool/db", "--for=condition=Ready", "--timeout=1m")
    demo.hostward("network", "attach", "lan", "--pool", "db", "-n", "blue")
    demo.hostward("pool", "show", "db", "-n", "blue")
    demo.hostward("network", "leases", "lan")
    demo.say("Delete the pools and the network again.")
    demo.hub_kubectl("delete", "networks,hostpools", "--all-namespaces", "--field-selector=metadata.name!=default")
    demo.hub_kubectl("wait", f"host/{host}", "--for=jsonpath={.status.phase}=Available", "--timeout=1m")
    demo.hostward("network", "undefine", "lan", "--force", "--yes")
    demo.on_host(server, "ip", "address", "del", "192.0.2.1/24", "dev", "eth0")


def join(demo: DemoSession) -> None:
    demo.say("The lab also runs a real Kubernetes control plane, so far with no nodes. Tell the hub about it.")
    demo.hostward("cluster", "add", cluster.NAME, "--cluster-kubeconfig", demo.folder.cluster_kubeconfig.name)
    demo.say(
        "A machine is a request for a node. The hub takes a free host, brings containerd and a kubelet, and joins it."
    )
    demo.hostward("machine", "create", "first", *JOIN, "--host", demo.hosts[0])
    demo.say("Two more, on whichever hosts are free.")
    demo.hostward("machine", "create", *JOIN, "--count", "2")
    demo.kubectl("get", "nodes", "-o", "wide")


def run_a_pod(demo: DemoSession) -> None:
    demo.say("These are real nodes, so a pod runs on them.")
    demo.run_hello_pod("hello", demo.hosts[1])


def ssh_access(demo: DemoSession) -> None:
    laptop, first, second = (Host(demo.folder, name) for name in demo.hosts)
    demo.say(f"Dana has a key. {laptop.name} plays her laptop.")
    demo.on_host(laptop.name, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "dana@laptop", "-f", "dana")
    key = laptop.run(["cat", "dana.pub"], capture_output=True, text=True, check=True).stdout
    key_file = demo.save("dana.pub", key)
    demo.say("Declare her once. She gets an account on each of her team's hosts, and logs in by the host's own sshd.")
    demo.hostward("user", "add", "dana", "--key", key_file, "--sudo", "--expires", "14d")
    ssh = ("ssh", "-i", "dana", "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", f"dana@{first.address}")
    demo.on_host(laptop.name, *ssh, "hostname; id; sudo whoami")
    demo.say(f"She stays logged in to {first.name}, with a command running.")
    demo.on_host(laptop.name, "systemd-run", "--unit=dana-login", "--same-dir", *ssh, _LONG_COMMAND)

    def is_logged_in() -> bool:
        return first.run(_FIND_LONG_COMMAND, capture_output=True, input=b"").returncode == 0

    wait_for(is_logged_in, f"Dana is not logged in to {first.name}.")
    demo.on_host(first.name, *_FIND_LONG_COMMAND)
    demo.say(f"She leaves while {second.name} is unplugged. The revocation says where her key still works.")
    demo.without_hub("lab", "unplug", "--dir", ".", second.name)
    demo.hostward("user", "revoke", "dana", "--yes", "--timeout", "3s", exits=3)
    wait_for(lambda: not is_logged_in(), f"Dana is still logged in to {first.name}.")
    demo.say(f"On {first.name} her open login has ended, with its command, and a new login is refused.")
    demo.on_host(first.name, *_FIND_LONG_COMMAND, exits=1)
    demo.on_host(laptop.name, *ssh, "hostname", exits=255)
    demo.say("Her HostUser is gone. The audit shows what the hosts have confirmed, so it still lists her.")
    demo.hostward("user", "audit")
    demo.without_hub("lab", "plug", "--dir", ".", second.name)
    demo.say("The host drops her key when its agent has dialled again.")
    wait_for(lambda: not demo.read("user", "audit"), f"{second.name} still has her key.", timeout=180)
    demo.hostward("user", "revoke", "dana")


def take_back(demo: DemoSession) -> None:
    host = demo.hosts[0]
    demo.say(f"As a node, {host} holds a kubelet and the cluster's keys.")
    demo.on_host(host, "find", "/usr/local/bin", "/etc", "-path", "*/kube*", "-type", "f")
    demo.say("A pod has also written to a volume on the host's disk.")
    demo.apply("writer.yaml", _writer_pod(host))
    demo.kubectl("wait", "--for=jsonpath={.status.phase}=Succeeded", "pod/writer", "--timeout=3m")
    demo.kubectl("delete", "pod", "writer")
    demo.say("Deleting the machine drains the node, undoes the install, and checks the result.")
    demo.hostward("machine", "delete", "first", "--yes")
    demo.say("The same search now finds nothing, and the node is gone.")
    demo.on_host(host, "find", "/usr/local/bin", "/etc", "-path", "*/kube*", "-type", "f")
    demo.kubectl("get", "nodes")
    demo.say("Hostward never deletes volume data unasked. The host is kept for its team, and no other team can get it.")
    demo.on_host(host, "cat", f"{_VOLUME}/today")
    demo.hostward("host", "list")
    demo.say("An administrator wipes the data. Only then is the host Available to every team.")
    demo.hostward("host", "wipe", host, "--yes")
    demo.on_host(host, "find", "/srv", "-type", "f")
    demo.hostward("host", "list")


def _writer_pod(node: str) -> str:
    """Return the manifest of a pod that writes one file to a hostPath volume on the node, and ends."""
    container = {
        "name": "writer",
        "image": images.BUSYBOX,
        "command": ["sh", "-c", "echo 42 orders > /data/today"],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    }
    volume = {"name": "data", "hostPath": {"path": _VOLUME, "type": "DirectoryOrCreate"}}
    spec = {"nodeName": node, "restartPolicy": "Never", "containers": [container], "volumes": [volume]}
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "writer"}, "spec": spec})


def upgrade(demo: DemoSession) -> None:
    demo.say(f"The kubelets are at {_OLD}. Run three replicas, with a budget that needs two of them at all times.")
    demo.kubectl("create", "deployment", "web", f"--image={images.BUSYBOX}", "--replicas=3", "--", "/pause")
    demo.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=2")
    demo.kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "pdb/web", "--timeout=3m")
    demo.say("A plan changes nothing. It shows the order, and everything that would stop the upgrade.")
    demo.hostward("upgrade", "plan", _NEW, "--wave", "1:5s", exits=1)
    demo.kubectl("delete", "pods", "hello", "hello-again")
    demo.say("One canary goes first, and soaks. Each node is warned, drained, upgraded, checked and put back.")
    with demo.watching("deployment/web", "{.status.readyReplicas}") as counts:
        demo.hostward("upgrade", "start", _NEW, "--wave", "1:5s", "--notice-period", "1s", "--yes")
    if not counts:
        raise HostwardError("The watch on the Deployment saw nothing.")
    demo.say(f"A watch on the Deployment never saw fewer than {min(int(count or 0) for count in counts)} ready.")
    demo.hostward("upgrade", "status")
    demo.kubectl("get", "nodes")
    demo.kubectl("delete", "deployment/web", "pdb/web")


def warn_and_reboot(demo: DemoSession) -> None:
    server, worker = (Host(demo.folder, name) for name in demo.hosts[1:3])
    demo.say("A pod that gets SIGTERM cannot tell a rollout from its node going away. The node-state server tells it.")
    demo.say(
        f"Run it on {server.name}. On {worker.name}, run a DaemonSet that counts, and saves only if its node goes."
    )
    hostward_image.publish(demo.folder)
    demo.apply("node-state.yaml", node_state.server_manifest(server))
    demo.apply("counter.yaml", node_state.client_manifest(worker, server))
    demo.kubectl("rollout", "status", "-n", "kube-system", "deployment/hostward-node-state", "--timeout=3m")
    demo.kubectl("rollout", "status", "daemonset/counter", "--timeout=3m")
    ask = ("curl", "-sS", f"{node_state.url(server)}/v1/nodes/{worker.name}")
    demo.on_host(server.name, *ask)
    demo.say("A maintenance gives notice before it cordons or evicts anything.")
    start = ("maintenance", "start", worker.name, "--reboot", "--reason", "New kernel", "--yes")
    demo.hostward(*start, "--notice-period", "10m", "--no-wait")
    demo.on_host(server.name, *ask[:-1], f"{ask[-1]}?wait=1m")
    demo.say("Cut the notice short. The node is drained, its host reboots, and it goes back into service.")
    demo.hostward(*start, "--notice-period", "8s")
    demo.say("The pod got the notice, and saved its count.")
    demo.on_host(worker.name, "cat", "/var/tmp/counter/log")


def topology(demo: DemoSession) -> None:
    first, third = demo.hosts[0], Host(demo.folder, demo.hosts[2])
    demo.say("Capabilities run in a cluster agent. It is a pod that only reads, and dials the hub as a host does.")
    demo.apply(
        "cluster-agent.yaml", cluster_agent.as_pod(demo.hostward_json("capability", "manifest")["manifest"], third)
    )
    demo.say(f"Start a shop, whose database is on {first}. Then turn topology on.")
    demo.apply("shop.yaml", sample_shop.manifest(first))
    demo.kubectl(
        "wait", "-n", sample_shop.NAMESPACE, "pdb/db", "--for=jsonpath={.status.currentHealthy}=1", "--timeout=3m"
    )
    demo.kubectl("rollout", "status", "-n", sample_shop.NAMESPACE, "deployment/web", "--timeout=3m")
    demo.hub_kubectl(
        "wait", f"hostwardcluster/{cluster.NAME}", "--for=jsonpath={.status.link.instance}", "--timeout=3m"
    )
    demo.hostward("capability", "install", "topology")
    demo.hostward("topology", "show", "--in-namespace", sample_shop.NAMESPACE)
    demo.hostward_into("shop.svg", "topology", "show", "--in-namespace", sample_shop.NAMESPACE, "-o", "svg")
    demo.say(f"What breaks if {first} goes?")
    demo.hostward("topology", "impact", first)
    demo.say("An uninstall stops collection at once, and deletes nothing until its delay is over.")
    demo.hostward("capability", "uninstall", "topology", "--initial-delay", "1d", "--delete-stored-data", "--yes")
    demo.hostward("capability", "cancel", "topology")
    demo.hostward("capability", "uninstall-status", "topology")
    demo.kubectl("delete", "-n", sample_shop.NAMESPACE, "deployment,statefulset,pdb", "--all")


def provisioned_cluster(demo: DemoSession) -> None:
    first, second = demo.hosts[:2]
    demo.say("The hub can also make a cluster from nothing. Free two hosts, which are then bare again.")
    freed = [
        each["metadata"]["name"] for each in demo.read("machine", "list") if each["status"]["host"] in (first, second)
    ]
    demo.hostward("machine", "delete", *freed, "--notice-period", "0s", "--yes")
    demo.without_hub("lab", "kubeadm", "--dir", ".")
    demo.say("As for a site behind NAT, the hub will reach its API only over the link that a host has dialled.")
    settings = ("--kubeadm-config", "kubeadm/config.yaml", "--kubeadm-patches", "kubeadm/patches")
    demo.hostward("cluster", "create", "corner", "--hosts", f"{first},{second}", "--tunnel", "--protect", *settings)
    demo.say("The command waited until test traffic passed on each node. You can run the same tests at any time.")
    demo.hostward("cluster", "check", "corner")
    network_policy.enforce_a_policy(demo, "corner")
    demo.say("For a cluster that an earlier Hostward made, this command turns enforcement on.")
    demo.hostward("cluster", "enforce-policies", "corner")
    demo.hostward("machine", "list")
    demo.say("Not even kubectl can delete a protected cluster. Its last control plane cannot be deleted alone either.")
    demo.hub_kubectl("delete", "hostwardcluster", "corner", exits=1)
    demo.hostward("cluster", "unprotect", "corner")
    demo.hostward("machine", "delete", f"corner-{first}", "--yes", exits=1)
    demo.hostward("cluster", "delete", "corner", "--yes")


def cluster_api(demo: DemoSession) -> None:
    demo.say("Hostward is also a Cluster API provider, which can have the same two hosts.")
    demo.say("The lab cannot fetch Cluster API's controllers, so a stand-in plays them. The hosts are real.")
    demo.without_hub("lab", "cluster-api", "--dir", ".")
    demo.hub_kubectl("apply", "-f", "cluster-api/shop.yaml")
    demo.say("One host runs kubeadm init. When its Node is there, the other gets its bootstrap data and joins.")
    for name in ("shop-control-plane", "shop-worker"):
        demo.hub_kubectl("wait", "--for=jsonpath={.status.phase}=Running", f"machine/{name}", "--timeout=5m")
    demo.hub_kubectl("get", "machines")


def check_bootstrap_data(demo: DemoSession) -> None:
    demo.say("The worker ran cloud-config, on a host with no cloud-init.")
    demo.save_secret("shop-worker", "cluster-api/worker.yaml")
    demo.say("With no hub and no host, check says what such data would do. It shows none of the secrets in it.")
    demo.without_hub("bootstrap", "check", "cluster-api/worker.yaml")


CHAPTERS = [
    Chapter("Enrol three hosts", enrol),
    Chapter("Lend a host to one team and then another, with a network", lend),
    Chapter("Join the hosts to a cluster", join),
    Chapter("Run a pod", run_a_pod),
    Chapter("Let a person log in, and revoke her", ssh_access),
    Chapter("Take a host back, and wipe its volume data", take_back),
    Chapter("Use it again, and kill the hub in the middle of the install", faults.kill_the_hub),
    Chapter("Upgrade the nodes in place", upgrade),
    Chapter("Find out what is wrong", operations.find_a_fault),
    Chapter("Upgrade an agent", operations.upgrade_an_agent),
    Chapter("Back the hub up, lose it, and restore it", operations.restore),
    Chapter("Run a second hub, and freeze the leader", faults.freeze_the_leader),
    Chapter("Warn a node's workloads, drain it and reboot it", warn_and_reboot),
    Chapter("See what runs where, and what a host would take with it", topology),
    Chapter("Make a cluster of bare hosts behind NAT, and enforce a network policy", provisioned_cluster),
    Chapter("Make a cluster through Cluster API", cluster_api),
    Chapter("Check bootstrap data", check_bootstrap_data),
]
