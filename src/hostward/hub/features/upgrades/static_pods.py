"""Works out what kubeadm would change in the static pods, which it writes anew from the cluster's configuration.

It compares the mirror pods with that configuration and with kubeadm's own flags and mounts, so it needs no host. It
sees flags, variables, mounts and containers. Before any drain, each host compares its whole manifests with what kubeadm
really writes there: see `bootstrap/scripts/upgrade/edits.sh`.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from hostward.api.meta import Model, Resource
from hostward.base.text import printable, shortened
from hostward.bootstrap.upgrade import Cluster
from hostward.hub.workloads.pods import Pod


class _Named(Model):
    name: str = ""


class _Mount(Model):
    mount_path: str = ""


class _Container(Model):
    name: str = ""
    command: tuple[str, ...] = ()
    args: tuple[str, ...] = ()
    env: tuple[_Named, ...] = ()
    volume_mounts: tuple[_Mount, ...] = ()


class _Spec(Model):
    node_name: str = ""
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()


class StaticPod(Resource):
    """A control-plane pod, with more of its containers than a drain needs."""

    KIND = Pod.KIND
    spec: _Spec = msgspec.field(default_factory=_Spec)


class Change(msgspec.Struct, frozen=True):
    """One thing that an upgrade would change in one component of one node."""

    node: str
    component: str
    change: str
    undoes_edit: bool = False


_SECTIONS = {
    "etcd": ("etcd", "local"),
    "kube-apiserver": ("apiServer",),
    "kube-controller-manager": ("controllerManager",),
    "kube-scheduler": ("scheduler",),
}
"""Where the ClusterConfiguration has each component's settings."""
COMPONENTS = tuple(_SECTIONS)
_FIXED_FLAGS = {
    "etcd": {"client-cert-auth": "true", "peer-client-cert-auth": "true", "snapshot-count": "10000"},
    "kube-apiserver": {
        "allow-privileged": "true",
        "enable-admission-plugins": "NodeRestriction",
        "enable-bootstrap-token-auth": "true",
        "kubelet-preferred-address-types": "InternalIP,ExternalIP,Hostname",
    },
    "kube-controller-manager": {
        "bind-address": "127.0.0.1",
        "controllers": "*,bootstrapsigner,tokencleaner",
        "leader-elect": "true",
        "use-service-account-credentials": "true",
    },
    "kube-scheduler": {"bind-address": "127.0.0.1", "leader-elect": "true"},
}
"""The flags that kubeadm gives the same value in every cluster."""
_OTHER_FLAGS = {
    "etcd": """advertise-client-urls cert-file data-dir experimental-initial-corrupt-check
        experimental-watch-progress-notify-interval feature-gates initial-advertise-peer-urls initial-cluster
        initial-cluster-state key-file listen-client-urls listen-metrics-urls listen-peer-urls name peer-cert-file
        peer-key-file peer-trusted-ca-file trusted-ca-file watch-progress-notify-interval""",
    "kube-apiserver": """advertise-address authorization-mode client-ca-file etcd-cafile etcd-certfile etcd-keyfile
        etcd-servers kubelet-client-certificate kubelet-client-key proxy-client-cert-file proxy-client-key-file
        requestheader-allowed-names requestheader-client-ca-file requestheader-extra-headers-prefix
        requestheader-group-headers requestheader-username-headers secure-port service-account-issuer
        service-account-key-file service-account-signing-key-file service-cluster-ip-range tls-cert-file
        tls-private-key-file""",
    "kube-controller-manager": """allocate-node-cidrs authentication-kubeconfig authorization-kubeconfig client-ca-file
        cluster-cidr cluster-name cluster-signing-cert-file cluster-signing-key-file kubeconfig
        requestheader-client-ca-file root-ca-file service-account-private-key-file service-cluster-ip-range""",
    "kube-scheduler": "authentication-kubeconfig authorization-kubeconfig kubeconfig",
}
"""The flags whose values kubeadm works out for the node, the cluster or the version."""
_OWN_MOUNTS = re.compile(
    r"/etc/ssl/certs|/etc/pki(/ca-trust|/tls/certs)?|(/etc|/usr/share|/usr/local/share)/ca-certificates"
    r"|/etc/kubernetes/(controller-manager|scheduler)\.conf|/usr/libexec/kubernetes/kubelet-plugins/volume/exec"
)


def changes_to(pod: StaticPod, cluster: Cluster) -> list[Change]:
    """List what kubeadm would change in one pod if it had no patch, apart from the image."""
    component = pod.metadata.labels.get("component", "")
    own = next((each for each in pod.spec.containers if each.name == component), None)
    if component not in _SECTIONS or own is None:
        return []
    found = [
        *_changes_to_flags(own, cluster),
        *_changes_to_environment(own, cluster),
        *_changes_to_mounts(own, cluster),
    ]
    others = [each for each in (*pod.spec.init_containers, *pod.spec.containers) if each is not own]
    found += [(f"removes the container {each.name}", True) for each in others]
    return [Change(pod.spec.node_name, component, _shown(text), is_edit) for text, is_edit in found]


def _entries(cluster: Cluster, component: str, name: str) -> list[Mapping[str, Any]]:
    found = cluster.setting(*_SECTIONS[component], name)
    if isinstance(found, dict):  # before v1beta4, extraArgs is a mapping
        return [{"name": key, "value": value} for key, value in found.items()]
    return [each for each in found if isinstance(each, dict)] if isinstance(found, list) else []


def _flags_in(words: Sequence[str]) -> dict[str, list[str]]:
    """Read `--name=value`, `--name value` and `--name`. A flag may be given more than once."""
    flags: dict[str, list[str]] = {}
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        name, equals, value = word.lstrip("-").partition("=")
        if word.startswith("-"):
            if not equals:
                value = "true" if following.startswith("-") else following
            flags.setdefault(name, []).append(value)
    return flags


def _changes_to_flags(container: _Container, cluster: Cluster) -> Iterator[tuple[str, bool]]:
    component, running = container.name, _flags_in([*container.command[1:], *container.args])
    configured: dict[str, list[str]] = {}
    for entry in _entries(cluster, component, "extraArgs"):
        configured.setdefault(str(entry.get("name")), []).append(str(entry.get("value") or ""))
    wanted = {name: [value] for name, value in _FIXED_FLAGS[component].items()} | configured
    for name, values in running.items():
        flag = f"--{name}={','.join(values)}"
        if name in wanted and sorted(values) != sorted(wanted[name]):
            yield f"changes {flag} to {','.join(wanted[name])}", True
        elif name not in wanted and name not in _OTHER_FLAGS[component].split():
            yield f"removes {flag}", True
    for name in sorted(wanted.keys() - running.keys()):
        yield f"adds --{name}={','.join(wanted[name])}", name not in configured


def _changes_to_environment(container: _Container, cluster: Cluster) -> Iterator[tuple[str, bool]]:
    """kubeadm copies proxy variables from its own environment, so they are no edit. Values may be secret."""
    wanted = {str(entry.get("name")) for entry in _entries(cluster, container.name, "extraEnvs")}
    running = {each.name for each in container.env}
    for name in sorted(running - wanted):
        yield f"removes the variable {name}", not name.lower().endswith("_proxy")
    for name in sorted(wanted - running):
        yield f"adds the variable {name}", False


def _changes_to_mounts(container: _Container, cluster: Cluster) -> Iterator[tuple[str, bool]]:
    wanted = {str(entry.get("mountPath")) for entry in _entries(cluster, container.name, "extraVolumes")}
    running = {each.mount_path for each in container.volume_mounts}
    certificates = str(cluster.setting("certificatesDir") or "/etc/kubernetes/pki")
    own = {certificates, f"{certificates}/etcd", str(cluster.setting("etcd", "local", "dataDir") or "/var/lib/etcd")}
    for file in "caFile", "certFile", "keyFile":
        own.add(str(cluster.setting("etcd", "external", file)).rpartition("/")[0])
    for entry in _entries(cluster, container.name, "extraArgs"):
        if entry.get("name") == "flex-volume-plugin-dir":  # kubeadm mounts the folder that this flag names
            own.add(str(entry.get("value")))
    for path in sorted(running - wanted - own):
        if not _OWN_MOUNTS.fullmatch(path):
            yield f"removes the mount {path}", True
    for path in sorted(wanted - running):
        yield f"adds the mount {path}", False


def _shown(text: str) -> str:
    return shortened(printable(re.sub(r"://[^/\s]*@", "://(hidden)@", text[:1000])), 200)
