"""Builds the steps that run `kubeadm init` and `kubeadm join`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import yaml

from hostward.api.clusters import KubeadmCluster
from hostward.api.releases import minor_of
from hostward.bootstrap import shutdown, steps
from hostward.bootstrap.cloud_config import CloudConfig
from hostward.bootstrap.cluster_settings import KINDS, KUBEADM_API, Json, Settings, dump_config, merged
from hostward.bootstrap.kubelet import BIN, Kubelet
from hostward.bootstrap.shutdown import Shutdown
from hostward.wire import link_pb2 as pb

_JOIN_COMMAND = "kubeadm join"
_INIT_COMMAND = "kubeadm init"
PATCHES = "/etc/kubernetes/patches"
FIRST_V1BETA4 = 31
_DISCOVERY = "/etc/kubernetes/hostward-discovery.conf"
_CONFIG = "/etc/kubernetes/hostward-join.yaml"
_CERTIFICATE_VALIDITY = "87600h"
"""kubeadm's default of one year breaks clusters that nobody upgrades.

These keys are stored beside the CA's key anyway.
"""
_DNS_PATCH_NAME = "corednsdeployment-hostward+strategic.yaml"
_DNS_PATCH = """\
spec:
  template:
    spec:
      containers:
        - name: coredns
          readinessProbe: {periodSeconds: 1, failureThreshold: 30}
"""
"""CoreDNS often starts a moment before kube-proxy, and is then unused until kubeadm's next probe, 10 seconds later.
A pod that stops answering still gets 30 seconds."""


@dataclass(frozen=True)
class ControlPlane:
    """What a control-plane node needs beyond a worker."""

    keys: Mapping[str, str] = field(repr=False)
    """The files that all control planes share, by their path in kubeadm's folder of certificates."""
    address: str
    port: int
    dedicated: bool


@dataclass(frozen=True)
class Join:
    """Everything that a node needs to join an existing cluster."""

    server: str
    ca: str
    """The cluster's CA in base64, as a kubeconfig has it."""
    token: str = field(repr=False)
    kubelet: Json = field(default_factory=dict)
    """The cluster's KubeletConfiguration."""
    configuration: Json = field(default_factory=dict, repr=False)
    """The cluster's ClusterConfiguration."""
    shutdown: Shutdown = field(default_factory=Shutdown)
    real_servers: Sequence[str] = ()
    """If `server` is the node's own proxy, the URLs of the servers behind that."""
    control_plane: ControlPlane | None = None
    settings: Settings = field(default_factory=Settings)

    @property
    def servers_to_reach(self) -> Sequence[str]:
        """The URLs of which the host must reach one before it is changed."""
        return self.real_servers or [self.server]

    @property
    def secrets(self) -> list[str]:
        return [self.token, self.token.partition(".")[2]]


@dataclass(frozen=True)
class Init:
    """Everything that the first control plane needs to create a cluster."""

    name: str
    endpoint: str
    cluster: KubeadmCluster
    control_plane: ControlPlane
    shutdown: Shutdown
    settings: Settings
    outside_names: Sequence[str] = ()
    """Further names and addresses for the certificate of every API server."""

    @property
    def kubelet(self) -> Json:
        return self.settings.config.get("KubeletConfiguration", {})

    @property
    def configuration(self) -> Json:
        return self.settings.config.get("ClusterConfiguration", {})


def join(kubelet: Kubelet, cluster: Join) -> list[pb.Step]:
    """Build the steps of `kubeadm join`.

    Discovery uses a file, so the join neither waits for a signature on cluster-info nor needs anonymous access.
    """
    authority = {"server": cluster.server, "certificate-authority-data": cluster.ca}
    discovery = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "cluster", "cluster": authority}],
        "users": [{"name": "bootstrap", "user": {"token": cluster.token}}],
        "contexts": [{"name": "join", "context": {"cluster": "cluster", "user": "bootstrap"}}],
        "current-context": "join",
    }
    config = _node_config(kubelet, cluster)
    config["discovery"] = {"file": {"kubeConfigPath": _DISCOVERY}, "tlsBootstrapToken": cluster.token}
    if cluster.control_plane:
        config["controlPlane"] = _local_endpoint(cluster.control_plane)
    found = [steps.write(_DISCOVERY, yaml.safe_dump(discovery), 0o600)]
    return found + _kubeadm_steps(kubelet, cluster, _JOIN_COMMAND, {"JoinConfiguration": config})


def init(kubelet: Kubelet, first: Init) -> list[pb.Step]:
    """Build the steps of `kubeadm init`."""
    cluster_config: Json = {
        "clusterName": first.name,
        "kubernetesVersion": f"v{kubelet.version.removeprefix('v')}",
        "controlPlaneEndpoint": first.endpoint,
        "networking": {"podSubnet": first.cluster.pod_subnet, "serviceSubnet": first.cluster.service_subnet},
        "certificateValidityPeriod": _CERTIFICATE_VALIDITY,
    }
    if first.outside_names:
        cluster_config["apiServer"] = {"certSANs": list(first.outside_names)}
    node = _node_config(kubelet, first) | _local_endpoint(first.control_plane)
    node["bootstrapTokens"] = [{"ttl": "1m"}]  # kubeadm insists on one, and each join brings its own
    user_kinds: dict[str, Json] = {kind: {} for kind in first.settings.config if kind.startswith("Kube")}
    return _kubeadm_steps(
        kubelet, first, _INIT_COMMAND, {"InitConfiguration": node, "ClusterConfiguration": cluster_config, **user_kinds}
    )


def compile_steps(kubelet: Kubelet, source: Join | Init) -> CloudConfig:
    """Compile a built-in install to the form that bootstrap data has. The last step runs kubeadm."""
    if isinstance(source, Init):
        built, secrets = init(kubelet, source), []
    else:
        built, secrets = join(kubelet, source), source.secrets
    return CloudConfig(built, secrets, node_start_index=len(built) - 1)


def registration_in(source: Join | Init) -> Json:
    """Return the `nodeRegistration` that the user's own configuration has for this node."""
    kind = "InitConfiguration" if isinstance(source, Init) else "JoinConfiguration"
    found = source.settings.config.get(kind, {}).get("nodeRegistration")
    return found if isinstance(found, dict) else {}


def _node_config(kubelet: Kubelet, source: Join | Init) -> Json:
    registration: Json = {"name": kubelet.node_name}
    if source.shutdown.own:
        name, value = "config-dir", shutdown.CONFIG_DIR
        registration["kubeletExtraArgs"] = (
            [{"name": name, "value": value}] if _reads_v1beta4(kubelet) else {name: value}
        )
    if source.control_plane and not source.control_plane.dedicated:
        registration["taints"] = []
    return {
        "nodeRegistration": registration,
        **({"patches": {"directory": PATCHES}} if _patches(source) else {}),
    }


def _patches(source: Join | Init) -> Mapping[str, str]:
    """Return the node's patch files by name. Any control plane may be the one on which kubeadm upgrades CoreDNS."""
    patches = source.settings.patches
    user_patches_dns = any(name.startswith("corednsdeployment") for name in patches)
    if source.control_plane and not user_patches_dns:
        return {**patches, _DNS_PATCH_NAME: _DNS_PATCH}
    return patches


def _local_endpoint(plane: ControlPlane) -> Json:
    return {"localAPIEndpoint": {"advertiseAddress": plane.address, "bindPort": plane.port}}


def _reads_v1beta4(kubelet: Kubelet) -> bool:
    return minor_of(kubelet.version) >= FIRST_V1BETA4


def _kubeadm_steps(kubelet: Kubelet, source: Join | Init, command: str, config: Mapping[str, Json]) -> list[pb.Step]:
    versions = KINDS if _reads_v1beta4(kubelet) else dict.fromkeys(KINDS, KUBEADM_API.replace("beta4", "beta3"))
    documents = [
        merged(ours, source.settings.config.get(kind, {})) | {"apiVersion": versions[kind], "kind": kind}
        for kind, ours in config.items()
    ]
    files = {f"{PATCHES}/{name}": text for name, text in _patches(source).items()}
    if source.control_plane:
        files |= {f"/etc/kubernetes/pki/{name}": text for name, text in source.control_plane.keys.items()}
    files[_CONFIG] = dump_config(documents)
    program = command if kubelet.only_if_missing else f"{BIN}/{command}"
    names_socket = "yes" if registration_in(source).get("criSocket") else ""
    given = {"config": _CONFIG, "discovery": _DISCOVERY, "names_socket": names_socket}
    script = steps.script("runtime/detect.sh", "run-kubeadm.sh", **given)
    script += f"{shutdown.script(source.shutdown)}{program} --config {_CONFIG}"
    script += " --skip-token-print\n" if command == _INIT_COMMAND else "\n"
    script = f"(\n{script})\n"  # a subshell, so that its trap does not replace the step's
    written = [steps.write(path, text, 0o644 if path.endswith(".crt") else 0o600) for path, text in files.items()]
    return [*written, steps.run(command, script, timeout=1200 if source.control_plane else 600, repeatable=False)]
