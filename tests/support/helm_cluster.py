"""Installs the chart in a store with real Helm. The store has no kubelet, so a process stands in for the hub's pod."""

import asyncio
import base64
import json
import re

import yaml

from scripts import helm
from tests.support.authorities import cert_manager_style_ca
from tests.support.hub import Hub
from tests.support.kubectl import kubectl_for, run_against
from tests.support.store import CACHE

SYSTEM = ("-n", "hostward-system")
VALUES = {
    "hub": {"advertise": "127.0.0.1", "ca": {"existingSecret": "company-ca"}},
    "clusterAgent": {"enabled": True, "token": "hw1.body.ca"},
    "nodeState": {"enabled": True, "events": True},
}


class Cluster:
    """A store, with Helm and kubectl pointed at it."""

    def __init__(self, home, kubeconfig):
        self.home, self.kubeconfig, self.ca = home, kubeconfig, cert_manager_style_ca()
        self._helm = asyncio.run(helm.program(CACHE))
        self.kubectl = kubectl_for(kubeconfig, home)

    def helm(self, *words, values=None):
        command = [self._helm, *words, *(["--values=-"] if values else [])]
        return run_against(self.kubeconfig, self.home, command, json.dumps(values))

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "-o", "json"))

    def put_ca(self, name, pair):
        data = {"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": pair.certificate}
        secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "type": "kubernetes.io/tls"}
        secret["data"] = {key: base64.b64encode(value).decode() for key, value in data.items()}
        self.kubectl("apply", *SYSTEM, "-f", "-", given=[secret])

    def replica(self, home):
        """Return a hub that has only the service account's token, and its pod's flags except for the addresses."""
        hub, config = Hub(home, home / "kubeconfig", confined=False), yaml.safe_load(self.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": self.kubectl("create", "token", "hostward-hub", *SYSTEM).strip()}
        hub.kubeconfig.write_text(yaml.safe_dump(config))
        (container,) = self.get("statefulset", "hostward-hub", *SYSTEM)["spec"]["template"]["spec"]["containers"]
        flags = (flag.replace("$(POD_NAME)", home.name.replace("_", "-")) for flag in container["args"])
        hub.store_flags += [flag for flag in flags if not re.match("--in-cluster|--bind|.*-port=", flag)]
        hub.kubeconfig = self.kubeconfig  # the test itself is an administrator
        return hub
