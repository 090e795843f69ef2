"""A lab cluster with three control planes, a worker and a virtual IP, and clients on the worker that keep writing."""

import base64
import time
from pathlib import Path
from typing import NamedTuple

import yaml

from hostward.wire import api_proxy
from tests.support.lab_site import SCRATCH, until
from tests.support.provisioned_cluster import ProvisionedCluster

PYTHON = "/opt/hostward/current/bin/python3.12"
LOGIN = f"{SCRATCH}/login"


class Write(NamedTuple):
    ended: float
    name: str
    result: str

    @property
    def succeeded(self):
        return self.result == "201"


class Writer:
    """One run of api_client_on_host.py."""

    def __init__(self, host, name, server=api_proxy.ENDPOINT, mode="kept", prefix=()):
        self._host, self._name, self._log = host, name, f"{SCRATCH}/{name}.log"
        service = ("systemd-run", f"--unit={name}", "--collect", f"--property=StandardOutput=append:{self._log}")
        host.run(*service, *prefix, PYTHON, "-I", "-B", f"{LOGIN}/client.py", LOGIN, name, server, mode)
        self.wait_for_write()

    def writes(self):
        lines = (line.split() for line in self._host.read(self._log).splitlines())
        return [Write(float(words[0]), *words[1:]) for words in lines if len(words) == 3]

    def wait_for_write(self):
        """Wait until two writes have succeeded, so that one of them has begun after this call."""
        since = time.time()
        until(lambda: sum(each.succeeded for each in self.writes() if each.ended > since) >= 2)

    def stop(self):
        self._host.run("systemctl", "stop", self._name)


class FailoverCluster(ProvisionedCluster):
    """Its lab must have four hosts."""

    def __init__(self, lab):
        super().__init__(lab)
        *self.control_planes, self.worker = lab.hosts
        self.virtual_ip = f"{self.worker.address.rpartition('.')[0]}.250"

    def start(self):
        created = self.create("--virtual-ip", self.virtual_ip, "--timeout", "12m", control_planes=3)
        self.log_in()
        config = yaml.safe_load(self.kubeconfig.read_text())
        user, cluster = config["users"][0]["user"], config["clusters"][0]["cluster"]
        self.worker.write(f"{LOGIN}/ca.crt", base64.b64decode(cluster["certificate-authority-data"]))
        login = b"".join(base64.b64decode(user[f"client-{part}-data"]) for part in ("certificate", "key"))
        self.worker.write(f"{LOGIN}/login.pem", login)
        self.worker.write(f"{LOGIN}/client.py", Path(__file__).with_name("api_client_on_host.py").read_text())
        return created

    def servers_of(self, host):
        """Give the control planes that a host's proxy knows, in its order."""
        by_address = {each.address: each for each in self.control_planes}
        lines = host.read(api_proxy.SERVERS_FILE).splitlines()[1:]
        return [by_address[line.partition(":")[0]] for line in lines]

    def holders(self):
        """Give the control planes that are on and have the virtual IP."""
        running = (host for host in self.control_planes if host.is_on())
        return [host for host in running if host.sh(f"ip -o address show to {self.virtual_ip}/32")]

    def wait_until_ready(self, host):
        """Wait until a control plane's own API server is ready, and the worker's proxy has seen that."""
        until(lambda: host.sh(f"curl -sfk -m 5 --noproxy '*' https://{host.address}:6443/readyz"), 300)
        until(lambda: self.states_seen_of(host)[-1:] == ["READY"])

    def states_seen_of(self, host):
        """Give each state that the worker's proxy has logged for a control plane."""
        lines = self.worker.journal(api_proxy.UNIT, lines=10_000).splitlines()
        said = (line.partition(f" {host.address}:6443 is ")[2] for line in lines)
        return [each.partition(".")[0] for each in said if each]
