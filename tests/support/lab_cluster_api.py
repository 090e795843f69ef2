"""Makes a Cluster API cluster on lab hosts, with the lab's stand-in for Cluster API's controllers."""

import base64
import json
import os
from pathlib import Path

from hostward.lab import cluster, cluster_api
from hostward.lab.cluster_api import manifests
from hostward.lab.service import Service, no_proxy_prefix
from tests.support.lab import HOSTWARD, run
from tests.support.lab_site import condition, until

PATCHES = "/etc/kubernetes/patches"
REAL_CRDS = Path(folder).resolve() if (folder := os.environ.get("HOSTWARD_CLUSTER_API_CRDS")) else None
"""A folder with Cluster API's own CRD files. Without one, the stand-in's are used."""


def start_stand_in(lab):
    run([*HOSTWARD, "lab", "cluster-api", "--dir", lab.path, *(["--crds", REAL_CRDS] if REAL_CRDS else [])])


def stop_stand_in(lab):
    Service(lab.folder, cluster_api.SERVICE).stop()


def worker(**kubelet_flags):
    """Return a KubeadmConfig's spec for a worker."""
    config = manifests.worker()
    if flags := [{"name": name.replace("_", "-"), "value": value} for name, value in kubelet_flags.items()]:
        config["joinConfiguration"]["nodeRegistration"]["kubeletExtraArgs"] = flags
    return config


class ClusterApiCluster:
    """The cluster `shop`, whose first control-plane Machine, `first`, is on host-1."""

    def __init__(self, lab, patches=None):
        self.lab, self._patches = lab, patches or {}
        self._kubeconfig = lab.path / "state/shop.kubeconfig"

    def apply(self, objects):
        self.lab.hub_kubectl(
            "create", "-f", "-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
        )

    def create(self, **options):
        self.apply(manifests.cluster("shop", self.lab.host("host-1").address))
        self.add_control_plane("first", "host-1", **options)

    def exists(self):
        return bool(self.lab.hub_get("clusters", "shop"))

    def add(self, name, config=None, **options):
        """Create a Machine. The options are `host` and `version`."""
        self.apply(manifests.machine("shop", name, config or worker(), **options))

    def add_control_plane(self, name, host, **options):
        """Create a control-plane Machine on a host. The one option is `version`."""
        config = manifests.control_plane(self.lab.folder.load(), host)
        for file, text in self._patches.items():
            config["files"].append({"path": f"{PATCHES}/{file}", "content": text})
        if self._patches:
            for part in "initConfiguration", "joinConfiguration":
                config[part]["patches"] = {"directory": PATCHES}
        self.add(name, config, host=host, **options)

    def remove(self, *names, wait=True):
        self.lab.hub_kubectl("delete", "machines", *names, f"--wait={wait}", "--timeout=3m")

    def delete(self):
        self.lab.hub_kubectl("delete", "clusters", "shop", "--ignore-not-found", "--timeout=3m")

    def machine(self, name):
        return self.lab.hub_get("machines", name)

    def infrastructure(self, name):
        return self.lab.hub_get("hostwardmachines", name)

    def secret(self, name):
        found = self.lab.hub_get("secrets", name)
        return found and base64.b64decode(found["data"]["value"]).decode()

    def reaches(self, name, reason):
        def check():
            found = self.infrastructure(name)
            assert condition(found)["reason"] == reason, condition(found)
            return found

        return until(check)

    def node_of(self, name):
        """Wait until Cluster API would call the Machine Running, and return its Node."""

        def node_name():
            infrastructure = self.infrastructure(name)
            if infrastructure.get("status", {}).get("phase") == "Failed":
                raise RuntimeError(condition(infrastructure)["message"])
            found = self.machine(name).get("status", {}).get("nodeRef")
            assert found, condition(infrastructure)
            return found["name"]

        return self.get("node", until(node_name, timeout=480))

    def kubectl(self, *words, **options):
        """kubectl against the cluster, with the kubeconfig that Cluster API keeps for it."""
        self._kubeconfig.write_text(self.secret("shop-kubeconfig"))
        command = cluster.kubectl(self.lab.folder, self._kubeconfig)
        return run([*no_proxy_prefix(self.lab.folder.load()), "no_proxy=*", "NO_PROXY=*", *command, *words], **options)

    def get(self, *words):
        return json.loads(self.kubectl("get", *words, "--ignore-not-found", "-o", "json").stdout or "null")

    def phases(self):
        """Return the phase of each host, by name."""
        return {each["metadata"]["name"]: each["status"]["phase"] for each in self.lab.hub_get("hosts")["items"]}


def is_provisioned(infrastructure):
    return infrastructure.get("status", {}).get("initialization", {}).get("provisioned", False)
