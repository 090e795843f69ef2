"""Drives the shared lab as its operator would, and provides the fixtures that restore it after a test.

A test module loads it with `pytest_plugins`. Changes go through the CLI; reads go to the store and to the hosts.

PYTEST_DONT_REWRITE, since those modules have imported it by the time pytest loads it.
"""

import asyncio
import contextlib
import json
import secrets

import pytest

from hostward.lab import images
from tests.support.hub import with_defaults
from tests.support.waiting import eventually

AGENT = "hostward-agent.service"
SCRATCH = "/var/tmp/test"
"""A folder on each host for a test's own marks. `disk` does not list it."""
RUNS = f"{SCRATCH}/runs"
JOIN = ["kubeadm", "join", "--config", "/etc/join.yaml"]

_NOT_LISTED = (
    *("/tmp", "/var/tmp", "/var/lib/hostward", "/var/lib/containerd", "/var/lib/systemd"),
    *("/var/log/journal", "/var/log/wtmp", "/var/log/btmp", "/var/log/lastlog"),
)


def until(check, timeout=120):
    """Poll as `eventually` does, but synchronously and less often, since each check starts a program."""
    return asyncio.run(eventually(check, timeout, interval=0.25, longest=1.5))


def condition(resource, type_="Ready"):
    conditions = resource.get("status", {}).get("conditions", [])
    return next((each for each in conditions if each["type"] == type_), {"status": "", "reason": "", "message": ""})


def output_of(done):
    return done.stdout + done.stderr


def disk(host):
    """List every path with its type, mode and owner, each file's size, and checksums of /etc and /usr/local."""
    pruned = " -o ".join(f"-path {path}" for path in _NOT_LISTED)
    listing = f"""
        find / /var/lib/kubelet -xdev \\( {pruned} \\) -prune \\
            -o -printf '%p %y %m %U:%G %l\\n' -type f -printf '%p %s\\n'
        find /etc /usr/local -type f -exec md5sum {{}} +
    """
    return set(host.sh(listing).splitlines())


def node_remains(host):
    """List the processes, mounts, units and links of a node that are still on the host."""
    return host.sh("""
        pgrep -l -x 'kubelet|kubeadm|containerd-shim' || :
        findmnt -rn -o TARGET | grep ^/var/lib/kubelet/ || :
        systemctl list-units --all --no-legend 'kubelet*' 'kubepods*'
        ip -brief link | grep ^cni || :
    """).splitlines()


def assert_as_before(host, before, *, but=()):
    """Assert that the disk equals `before` and that no node remains. `but` lists path prefixes that may differ."""
    changed, remains = sorted(line for line in disk(host) ^ before if not line.startswith(but)), node_remains(host)
    assert not changed, f"the disk differs: {changed[:40]}"
    assert not remains, f"still there: {remains}"


def main_pid(host, unit=AGENT):
    return int(host.sh(f"systemctl show --value -p MainPID {unit}"))


def link_of(host):
    """Return the state of the link, as the agent reports it."""
    return json.loads(host.sh("hostward agent status -o json"))["link"] or {"state": "", "message": ""}


def is_connected(host):
    return link_of(host)["state"] == "connected"


def runs(host):
    """Return how often the commands of `gate` have started."""
    return len(host.sh(f"cat {RUNS} 2>/dev/null || :").split())


def gate():
    """Return entries for `runcmd` that count their runs, and then wait for `open_gate`."""
    return [f"echo $$ >> {RUNS}", f"flock {SCRATCH}/waiting sh -c 'until [ -e {SCRATCH}/open ]; do sleep 0.1; done'"]


def open_gate(host):
    host.write(f"{SCRATCH}/open", "")


def waits_at_gate(host):
    return host.run("flock", "--nonblock", f"{SCRATCH}/waiting", "true", check=False).returncode == 1


def restart_agent_with(host, settings):
    host.write(f"/etc/systemd/system/{AGENT}.d/test.conf", f"[Service]\n{settings}\n")
    host.sh(f"systemctl daemon-reload; systemctl restart {AGENT}")


def _names(listing):
    return [each["metadata"]["name"] for each in (listing or {"items": []})["items"]]


class Site:
    """Commands and queries for one test on a lab. `afterwards` collects what must be undone at the end."""

    def __init__(self, lab, folder):
        self.lab = lab
        self.hostward = lab.hostward
        self.afterwards = contextlib.ExitStack()
        self._folder = folder

    def host(self, name):
        return self.lab.hub_get("hosts", name)

    def phase(self, name):
        return (self.host(name) or {}).get("status", {}).get("phase")

    def machine(self, name="m", team="default"):
        return self.lab.hub_get("hostwardmachines", name, "-n", team)

    def tasks(self, host, action):
        """Return the tasks of the host's latest claim that have this action, oldest first."""
        claim = self.host(host.name)["spec"].get("claimID")
        every = self.lab.hub_get("hosttasks", "-A") or {"items": []}
        found = [
            task for task in every["items"] if (task["spec"].get("claimID"), task["spec"]["action"]) == (claim, action)
        ]
        return sorted(found, key=lambda task: task["spec"]["attempt"])

    def install_phases(self, host):
        return [task.get("status", {}).get("phase") for task in self.tasks(host, "Install")]

    def events(self, reason, about):
        found = self.lab.hub_get("events", "-A", f"--field-selector=reason={reason},involvedObject.name={about}")
        return [event["message"] for event in (found or {"items": []})["items"]]

    def nodes(self):
        return _names(self.lab.get("nodes"))

    def bootstrap_tokens(self):
        """Return the descriptions of the bootstrap tokens that the hub has made."""
        only = "--field-selector=type=bootstrap.kubernetes.io/token"
        template = "{{range .items}}{{with .data.description}}{{. | base64decode}}\n{{end}}{{end}}"
        found = self.lab.kubectl("get", "secrets", "-n", "kube-system", only, "-o", f"go-template={template}")
        return [line for line in found.stdout.splitlines() if line.startswith("Hostward")]

    def shared_host(self, name):
        host = self.lab.host(name)
        host.sh(f"rm -rf {SCRATCH}; mkdir {SCRATCH}")
        return host

    def new_host(self, *, approve=True):
        """Add and enrol a host that the test may ruin."""
        host = self.lab.add_host(unpacked=True)
        host.enrol(approve=approve)
        host.run("mkdir", SCRATCH)
        return host

    def new_team(self):
        """Create a team that may take any host, with the lab's cluster. Its name is new, as namespaces go slowly."""
        team = f"team-{secrets.token_hex(3)}"
        self.lab.hub_kubectl("create", "namespace", team)
        self.afterwards.callback(
            self.lab.hub_kubectl, "delete", "namespace", team, "--ignore-not-found", "--wait=false"
        )
        self.hostward("grant", "create", team, "--team", team)
        self.afterwards.callback(self.hostward, "grant", "delete", team)
        self.hostward("pool", "create", "default", "-n", team)
        self.add_cluster("lab", "-n", team)
        return team

    def add_cluster(self, name, *flags):
        self.hostward("cluster", "add", name, "--cluster-kubeconfig", self.lab.cluster_kubeconfig, *flags)

    def create(self, host, *flags, name="m", cluster="lab", **options):
        words = ["machine", "create", name, "--cluster", cluster, "--host", host.name]
        return self.hostward(*words, *with_defaults(flags, {"--timeout": "3m"}), **options)

    def delete(self, *flags, name="m", **options):
        flags = with_defaults(flags, {"--timeout": "3m", "--notice-period": "0s"})
        return self.hostward("machine", "delete", name, *flags, **options)

    def cloud_config(self, *runcmd, files=()):
        """Write a cloud-config, and return the flags that make a machine run it."""
        path = self._folder / f"{secrets.token_hex(4)}.yaml"
        path.write_text("#cloud-config\n" + json.dumps({"write_files": list(files), "runcmd": list(runcmd)}))
        return "--bootstrap", path

    def join_file(self, node_name, **registration):
        """Return the `write_files` entry that `JOIN` reads, with a new bootstrap token."""
        token_id, secret = secrets.token_hex(3), secrets.token_hex(8)
        fields = {"token-id": token_id, "token-secret": secret, "usage-bootstrap-authentication": "true"}
        fields |= {"usage-bootstrap-signing": "true"}
        fields |= {"auth-extra-groups": "system:bootstrappers:kubeadm:default-node-token"}
        name = ["-n", "kube-system", f"bootstrap-token-{token_id}"]
        literals = [f"--from-literal={key}={value}" for key, value in fields.items()]
        self.lab.kubectl("create", "secret", "generic", *name, "--type=bootstrap.kubernetes.io/token", *literals)
        self.afterwards.callback(self.lab.kubectl, "delete", "secret", *name)
        # kubeadm asks again only after five seconds if the signature is not there yet.
        signature = f"--for=jsonpath={{.data.jws-kubeconfig-{token_id}}}"
        self.lab.kubectl("wait", "-n", "kube-public", "configmap/cluster-info", signature, "--timeout=2m")
        discovery = {"token": f"{token_id}.{secret}", "unsafeSkipCAVerification": True}
        discovery["apiServerEndpoint"] = self.lab.cluster_url.removeprefix("https://")
        config = {"apiVersion": "kubeadm.k8s.io/v1beta4", "kind": "JoinConfiguration"}
        config |= {"discovery": {"bootstrapToken": discovery}, "nodeRegistration": {"name": node_name, **registration}}
        return {"path": JOIN[-1], "permissions": "0600", "content": json.dumps(config, indent=1)}

    def run_pod(self, node):
        """Run a pod on the node, and return its name."""
        name, placed = f"pod-{secrets.token_hex(3)}", json.dumps({"spec": {"nodeName": node}})
        command = ["sh", "-c", "echo alive; exec /pause"]
        self.lab.kubectl("run", name, f"--image={images.BUSYBOX}", f"--overrides={placed}", "--", *command)
        self.afterwards.callback(self.lab.kubectl, "delete", "pod", name, "--force", "--ignore-not-found")
        until(lambda: self.lab.kubectl("logs", name).stdout == "alive\n")
        return name

    def put_back(self, shared):
        """Restore the lab: retire the test's own hosts, delete its machines, and free the shared hosts."""
        self.lab.hub.start()
        self.lab.start_cluster_api()
        for host in self.lab.hosts:
            if host.name not in shared:
                host.power_cut()
        for name in _names(self.lab.hub_get("hosts")):
            if name not in shared:
                self.hostward("host", "retire", name)
        self.afterwards.close()
        if self.lab.hub_get("hostwardmachines", "-A"):
            self.lab.hub_kubectl("delete", "hostwardmachines", "--all", "-A", "--timeout=2m")
        if self.nodes():
            self.lab.kubectl("delete", "nodes", "--all")
        until(lambda: all(self._is_free_or_wiped(name) for name in shared))

    def _is_free_or_wiped(self, name):
        """Return whether a host is Available. Wipe it first if a test's pod has left data in a volume."""
        host = self.host(name)
        if condition(host)["reason"] == "DataFound":
            self.hostward("host", "wipe", name)
        return self.phase(name) == "Available"


@pytest.fixture
def site(lab, tmp_path):
    shared, site = [host.name for host in lab.hosts], Site(lab, tmp_path)
    yield site
    site.put_back(shared)


@pytest.fixture
def host(site):
    """One of the shared hosts, online. Undo in `site.afterwards` whatever deleting its machine will not."""
    host = site.shared_host("host-1")
    until(lambda: is_connected(host) and condition(site.host(host.name))["status"] == "True")
    return host
