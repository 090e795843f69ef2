"""The demo's story. A feature adds its chapter to `CHAPTERS`; each starts from what the one before left."""

from collections.abc import Callable
from dataclasses import dataclass

from hostward.base.errors import HostwardError
from hostward.lab import cluster, cluster_agent, hostward_image, images, node_state, sample_shop
from hostward.lab.binaries import RELEASES
from hostward.lab.demo import faults, operations
from hostward.lab.demo.session import JOIN, DemoSession
from hostward.lab.hosts import Host
from hostward.lab.processes import wait_for

HOSTS = 3
_OLD, _NEW = RELEASES
_TEAMS = ("red", "blue")
_ASK_FOR_LEASE = ("udhcpc", "-i", "eth0", "-s", "/bin/true", "-f", "-n", "-q", "-T", "1")


@dataclass(frozen=True)
class Chapter:
    title: str
    play: Callable[[DemoSession], None]


def enrol(stage: DemoSession) -> None:
    stage.say(
        "The hosts have systemd and curl: no Python, no container runtime, no kubelet, and no route to the internet."
    )
    stage.say("A join token comes with one line to paste on each host.")
    line = stage.hostward_json("token", "create", "--uses", str(len(stage.hosts)))["command"]
    print(f"{line[:70]}... ({len(line)} characters)", flush=True)
    stage.say("The line checks the hub's certificate, fetches the agent from the hub and starts it as a service.")
    for host in stage.hosts:
        stage.on_host(host, "sh", stdin=f"{line}\n", stdin_shown='echo "$LINE"')
    stage.say("Each host has dialled the hub and proved its key. It gets no work until someone approves it.")
    stage.hostward("host", "list")
    stage.hostward("host", "approve", *stage.hosts)
    stage.say("The hub knows what each host is made of.")
    stage.hostward("host", "show", stage.hosts[0])
    stage.say("A check names all that would stop an install, and what an install would change. It changes nothing.")
    stage.hostward("host", "check", stage.hosts[0])


def lend(stage: DemoSession) -> None:
    host, server = stage.hosts[0], stage.hosts[-1]
    stage.say(f"Two teams share these hosts. Each may take one, and here both may only take {host}.")
    for team in _TEAMS:
        stage.hub_kubectl("create", "namespace", team)
        stage.hostward("grant", "create", team, "--team", team, "-l", f"hostward.dev/name={host}", "--max-hosts", "1")
    stage.say(f"Describe a network for them. {server} gets an address on it, and runs dnsmasq there.")
    stage.on_host(server, "ip", "address", "add", "192.0.2.1/24", "dev", "eth0")
    network = ("--cidr", "192.0.2.0/24", "--range", "192.0.2.100-192.0.2.199", "--team", ",".join(_TEAMS))
    stage.hostward("network", "define", "lan", *network, "--dhcp", f"{server}:eth0")
    stage.say("The red team asks for a host, and for the network. The host gets its address by DHCP.")
    stage.hostward("pool", "create", "web", "--replicas", "1", "-n", "red")
    stage.hostward("network", "attach", "lan", "--pool", "web", "-n", "red")
    stage.on_host(host, *_ASK_FOR_LEASE, "-t", "10")
    stage.say("A host that is in no pool of that network gets no answer.")
    stage.on_host(stage.hosts[1], *_ASK_FOR_LEASE, "-t", "2", exits=1)
    stage.say("The blue team's pool is short, and says why.")
    stage.hostward("pool", "create", "db", "--replicas", "1", "-n", "blue", exits=1)
    stage.say("Red gives the host back. It is cleaned, the clean-up is checked, and only then does blue get it.")
    stage.hostward("pool", "scale", "web", "0", "-n", "red", "--yes")
    stage.hub_kubectl("wait", "-n", "blue", "hostpool/db", "--for=condition=Ready", "--timeout=1m")
    stage.hostward("network", "attach", "lan", "--pool", "db", "-n", "blue")
    stage.hostward("pool", "show", "db", "-n", "blue")
    stage.hostward("network", "leases", "lan")
    stage.say("Put all that away again.")
    stage.hub_kubectl("delete", "networks,hostpools", "--all-namespaces", "--field-selector=metadata.name!=default")
    stage.hub_kubectl("wait", f"host/{host}", "--for=jsonpath={.status.phase}=Available", "--timeout=1m")
    stage.hostward("network", "undefine", "lan", "--force", "--yes")
    stage.on_host(server, "ip", "address", "del", "192.0.2.1/24", "dev", "eth0")


def join(stage: DemoSession) -> None:
    stage.say("The lab also runs a real Kubernetes control plane, so far with no nodes. Tell the hub about it.")
    stage.hostward("cluster", "add", cluster.NAME, "--cluster-kubeconfig", stage.folder.cluster_kubeconfig.name)
    stage.say(
        "A machine is the wish for a node. The hub takes a free host, brings containerd and a kubelet, and joins it."
    )
    stage.hostward("machine", "create", "first", *JOIN, "--host", stage.hosts[0])
    stage.say("Two more, on whichever hosts are free.")
    stage.hostward("machine", "create", *JOIN, "--count", "2")
    stage.kubectl("get", "nodes", "-o", "wide")


def run_a_pod(stage: DemoSession) -> None:
    stage.say("These are real nodes, so a pod runs on them.")
    stage.greet("hello", stage.hosts[1])


def ssh_access(stage: DemoSession) -> None:
    laptop, first, second = (Host(stage.folder, name) for name in stage.hosts)
    stage.say(f"Dana has a key. {laptop.name} plays her laptop.")
    stage.on_host(laptop.name, "ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "dana@laptop", "-f", "dana")
    key = laptop.run(["cat", "dana.pub"], capture_output=True, text=True, check=True).stdout
    key_file = stage.save("dana.pub", key)
    stage.say("Declare her once. She gets an account on each of her team's hosts, and logs in by the host's own sshd.")
    stage.hostward("user", "add", "dana", "--key", key_file, "--sudo", "--expires", "14d")
    ssh = ("ssh", "-i", "dana", "-oBatchMode=yes", "-oStrictHostKeyChecking=accept-new", f"dana@{first.address}")
    stage.on_host(laptop.name, *ssh, "hostname; id; sudo whoami")
    stage.say(f"She leaves while {second.name} is unplugged. The revocation says where her key still works.")
    stage.hubless("lab", "unplug", "--dir", ".", second.name)
    stage.hostward("user", "revoke", "dana", "--yes", "--timeout", "3s", exits=3)
    stage.on_host(laptop.name, *ssh, "hostname", exits=255)
    stage.say("Her resource is gone. An audit goes by what hosts have confirmed.")
    stage.hostward("user", "audit")
    stage.hubless("lab", "plug", "--dir", ".", second.name)
    stage.say("The host drops her key when its agent has dialled again.")
    wait_for(lambda: not stage.look("user", "audit"), f"{second.name} still has her key.", timeout=180)
    stage.hostward("user", "revoke", "dana")


def take_back(stage: DemoSession) -> None:
    host = stage.hosts[0]
    stage.say(f"As a node, {host} holds a kubelet and the cluster's keys.")
    stage.on_host(host, "find", "/usr/local/bin", "/etc", "-path", "*/kube*", "-type", "f")
    stage.say("Deleting its machine drains it, undoes the install, checks the result, and only then frees the host.")
    stage.hostward("machine", "delete", "first", "--yes")
    stage.say("The same search now finds nothing, the node is gone, and the host is Available.")
    stage.on_host(host, "find", "/usr/local/bin", "/etc", "-path", "*/kube*", "-type", "f")
    stage.kubectl("get", "nodes")
    stage.hostward("host", "list")


def upgrade(stage: DemoSession) -> None:
    stage.say(f"The kubelets are at {_OLD}. Run three replicas, with a budget that needs two of them at all times.")
    stage.kubectl("create", "deployment", "web", f"--image={images.BUSYBOX}", "--replicas=3", "--", "/pause")
    stage.kubectl("create", "pdb", "web", "--selector=app=web", "--min-available=2")
    stage.kubectl("wait", "--for=jsonpath={.status.disruptionsAllowed}=1", "pdb/web", "--timeout=3m")
    stage.say("A plan changes nothing. It shows the order, and all that would stop the upgrade.")
    stage.hostward("upgrade", "plan", _NEW, "--wave", "1:5s", exits=1)
    stage.kubectl("delete", "pods", "hello", "hello-again")
    stage.say("One canary goes first, and soaks. Each node is warned, drained, upgraded, checked and put back.")
    with stage.watching("deployment/web", "{.status.readyReplicas}") as counts:
        stage.hostward("upgrade", "start", _NEW, "--wave", "1:5s", "--notice-period", "1s", "--yes")
    if not counts:
        raise HostwardError("The watch on the Deployment saw nothing.")
    stage.say(f"A watch on the Deployment never saw fewer than {min(int(count or 0) for count in counts)} ready.")
    stage.hostward("upgrade", "status")
    stage.kubectl("get", "nodes")
    stage.kubectl("delete", "deployment/web", "pdb/web")


def warn_and_reboot(stage: DemoSession) -> None:
    server, worker = (Host(stage.folder, name) for name in stage.hosts[1:3])
    stage.say("A pod that gets SIGTERM cannot tell a rollout from its node going away. The node-state server tells it.")
    stage.say(
        f"Run it on {server.name}. On {worker.name}, run a DaemonSet that counts, and saves only if its node goes."
    )
    hostward_image.publish(stage.folder)
    stage.apply("node-state.yaml", node_state.server_manifest(server))
    stage.apply("counter.yaml", node_state.client_manifest(worker, server))
    stage.kubectl("rollout", "status", "-n", "kube-system", "deployment/hostward-node-state", "--timeout=3m")
    stage.kubectl("rollout", "status", "daemonset/counter", "--timeout=3m")
    ask = ("curl", "-sS", f"{node_state.url(server)}/v1/nodes/{worker.name}")
    stage.on_host(server.name, *ask)
    stage.say("A maintenance gives notice before it cordons or evicts anything.")
    start = ("maintenance", "start", worker.name, "--reboot", "--reason", "New kernel", "--yes")
    stage.hostward(*start, "--notice-period", "10m", "--no-wait")
    stage.on_host(server.name, *ask[:-1], f"{ask[-1]}?wait=1m")
    stage.say("Cut the notice short. The node is drained, its host reboots, and it goes back into service.")
    stage.hostward(*start, "--notice-period", "8s")
    stage.say("The pod had heard of it, and saved its count.")
    stage.on_host(worker.name, "cat", "/var/tmp/counter/log")


def topology(stage: DemoSession) -> None:
    first, third = stage.hosts[0], Host(stage.folder, stage.hosts[2])
    stage.say("Capabilities run in a cluster agent. It is a pod that only reads, and dials the hub as a host does.")
    stage.apply(
        "cluster-agent.yaml", cluster_agent.as_pod(stage.hostward_json("capability", "manifest")["manifest"], third)
    )
    stage.say(f"Start a shop, whose database is on {first}. Then turn topology on.")
    stage.apply("shop.yaml", sample_shop.manifest(first))
    stage.kubectl(
        "wait", "-n", sample_shop.NAMESPACE, "pdb/db", "--for=jsonpath={.status.currentHealthy}=1", "--timeout=3m"
    )
    stage.kubectl("rollout", "status", "-n", sample_shop.NAMESPACE, "deployment/web", "--timeout=3m")
    stage.hub_kubectl(
        "wait", f"hostwardcluster/{cluster.NAME}", "--for=jsonpath={.status.link.instance}", "--timeout=3m"
    )
    stage.hostward("capability", "install", "topology")
    stage.hostward("topology", "show", "--in-namespace", sample_shop.NAMESPACE)
    stage.hostward_into("shop.svg", "topology", "show", "--in-namespace", sample_shop.NAMESPACE, "-o", "svg")
    stage.say(f"What breaks if {first} goes?")
    stage.hostward("topology", "impact", first)
    stage.say("An uninstall stops collection at once, and deletes nothing until its delay is over.")
    stage.hostward("capability", "uninstall", "topology", "--initial-delay", "1d", "--delete-stored-data", "--yes")
    stage.hostward("capability", "cancel", "topology")
    stage.hostward("capability", "uninstall-status", "topology")
    stage.kubectl("delete", "-n", sample_shop.NAMESPACE, "deployment,statefulset,pdb", "--all")


def own_cluster(stage: DemoSession) -> None:
    first, second = stage.hosts[:2]
    stage.say("The hub can also make a cluster from nothing. Free two hosts, which are then bare again.")
    freed = [
        each["metadata"]["name"] for each in stage.look("machine", "list") if each["status"]["host"] in (first, second)
    ]
    stage.hostward("machine", "delete", *freed, "--notice-period", "0s", "--yes")
    stage.hubless("lab", "kubeadm", "--dir", ".")
    stage.say("As for a site behind NAT, the hub will reach its API only over the link that a host has dialled.")
    settings = ("--kubeadm-config", "kubeadm/config.yaml", "--kubeadm-patches", "kubeadm/patches")
    stage.hostward("cluster", "create", "corner", "--hosts", f"{first},{second}", "--tunnel", "--protect", *settings)
    stage.say("That ended only after traffic was seen to pass on each node. The same tests can be run at any time.")
    stage.hostward("cluster", "check", "corner")
    stage.say("Its pod network enforces network policies from the start. An older cluster is switched on like this.")
    stage.hostward("cluster", "enforce-policies", "corner")
    stage.hostward("machine", "list")
    stage.say("Not even kubectl can delete it while it is protected. Nor does its last control plane go by itself.")
    stage.hub_kubectl("delete", "hostwardcluster", "corner", exits=1)
    stage.hostward("cluster", "unprotect", "corner")
    stage.hostward("machine", "delete", f"corner-{first}", "--yes", exits=1)
    stage.hostward("cluster", "delete", "corner", "--yes")


def cluster_api(stage: DemoSession) -> None:
    stage.say("Hostward is also a Cluster API provider, which can have the same two hosts.")
    stage.say("The lab cannot fetch Cluster API's controllers, so a stand-in plays them. The hosts are real.")
    stage.hubless("lab", "cluster-api", "--dir", ".")
    stage.hub_kubectl("apply", "-f", "cluster-api/shop.yaml")
    stage.say("One host runs kubeadm init. When its Node is there, the other gets its bootstrap data and joins.")
    for name in ("shop-control-plane", "shop-worker"):
        stage.hub_kubectl("wait", "--for=jsonpath={.status.phase}=Running", f"machine/{name}", "--timeout=5m")
    stage.hub_kubectl("get", "machines")


def check_bootstrap_data(stage: DemoSession) -> None:
    stage.say("The worker ran cloud-config, on a host with no cloud-init.")
    stage.save_secret("shop-worker", "cluster-api/worker.yaml")
    stage.say("With no hub and no host, check says what such data would do. It shows none of the secrets in it.")
    stage.hubless("bootstrap", "check", "cluster-api/worker.yaml")


CHAPTERS = [
    Chapter("Enrol three hosts", enrol),
    Chapter("Lend a host to one team and then another, with a network", lend),
    Chapter("Join the hosts to a cluster", join),
    Chapter("Run a pod", run_a_pod),
    Chapter("Let a person log in, and revoke her", ssh_access),
    Chapter("Take a host back", take_back),
    Chapter("Use it again, and kill the hub in the middle of the install", faults.kill_the_hub),
    Chapter("Upgrade the nodes in place", upgrade),
    Chapter("Find out what is wrong", operations.find_a_fault),
    Chapter("Upgrade an agent", operations.upgrade_an_agent),
    Chapter("Back the hub up, lose it, and restore it", operations.restore),
    Chapter("Run a second hub, and freeze the leader", faults.freeze_the_leader),
    Chapter("Warn a node's workloads, drain it and reboot it", warn_and_reboot),
    Chapter("See what runs where, and what a host would take with it", topology),
    Chapter("Make a cluster of bare hosts, behind NAT", own_cluster),
    Chapter("Make a cluster through Cluster API", cluster_api),
    Chapter("Check bootstrap data", check_bootstrap_data),
]
