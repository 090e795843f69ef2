"""The objects that a check makes or reads in a workload cluster, cut down to the fields that it uses."""

import hashlib
import re
from dataclasses import dataclass
from typing import Any

from msgspec import field

from hostward.api.checks import CHECK_LABEL, ClusterCheck
from hostward.api.core import Node
from hostward.api.meta import Condition, Kind, Model, Resource
from hostward.api.names import MANAGED_BY
from hostward.api.selectors import Selector
from hostward.hub.features.checks.probe import CLOSED_PORT, DENIED_PORT

NAMESPACE = "kube-system"
"""Every cluster has it, so no namespace has to be made, or waited for when it is deleted."""
DNS_SELECTOR = "k8s-app=kube-dns"
LONGEST_LIFE = 3600
"""Seconds after which the kubelet stops a check's pod, and any later check removes it. No run takes so long."""
_BACKEND_LABEL = "hostward.dev/check-backend"
_PAUSE_IMAGE = re.compile(r"[-\w./:]+/(mirrored-)?pause(-amd64|-arm64)?:[-\w.]+")


class _Waiting(Model):
    reason: str = ""
    message: str = ""


class _ContainerState(Model):
    waiting: _Waiting | None = None


class _ContainerStatus(Model):
    state: _ContainerState = field(default_factory=_ContainerState)


class PodSpec(Model):
    """The fields of a pod's spec that a check reads."""

    node_name: str = ""


class PodStatus(Model):
    """The fields of a pod's status that a check reads."""

    phase: str = ""
    reason: str = ""
    message: str = ""
    pod_ip: str = field(name="podIP", default="")
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[_ContainerStatus, ...] = ()


class Pod(Resource):
    """A test pod, a DNS pod, or a system pod that is starting."""

    KIND = Kind("", "v1", "Pod", "pods", namespaced=True)
    spec: PodSpec = field(default_factory=PodSpec)
    status: PodStatus = field(default_factory=PodStatus)

    @property
    def waiting_reason(self) -> str:
        """Why a container of it does not run, such as CrashLoopBackOff."""
        return next((each.state.waiting.reason for each in self.status.container_statuses if each.state.waiting), "")

    @property
    def cannot_pull(self) -> bool:
        return self.waiting_reason in ("ErrImagePull", "ImagePullBackOff", "InvalidImageName")

    @property
    def address(self) -> str:
        """Its address, for as long as it has its network namespace."""
        return "" if self.deleting or self.status.phase in ("Failed", "Succeeded") else self.status.pod_ip

    @property
    def is_backend(self) -> bool:
        return _BACKEND_LABEL in self.metadata.labels


class _ServicePort(Model):
    port: int = 0


class ServiceSpec(Model):
    """The fields of a Service's spec that a check reads."""

    cluster_ip: str = field(name="clusterIP", default="")
    ports: tuple[_ServicePort, ...] = ()


class Service(Resource):
    """The check's own Service, or one of the cluster's."""

    KIND = Kind("", "v1", "Service", "services", namespaced=True)
    spec: ServiceSpec = field(default_factory=ServiceSpec)


class DaemonSet(Resource):
    """A DaemonSet. Only its presence matters."""

    KIND = Kind("apps", "v1", "DaemonSet", "daemonsets", namespaced=True)


class _PolicySpec(Model):
    pod_selector: Selector = field(default_factory=Selector)


class NetworkPolicy(Resource):
    """A NetworkPolicy. Only the pods that it selects matter."""

    KIND = Kind("networking.k8s.io", "v1", "NetworkPolicy", "networkpolicies", namespaced=True)
    spec: _PolicySpec = field(default_factory=_PolicySpec)


CLUSTER_WIDE_POLICIES = (
    Kind("policy.networking.k8s.io", "v1alpha1", "AdminNetworkPolicy", "adminnetworkpolicies", namespaced=False),
    Kind("crd.projectcalico.org", "v1", "GlobalNetworkPolicy", "globalnetworkpolicies", namespaced=False),
    Kind("cilium.io", "v2", "CiliumClusterwideNetworkPolicy", "ciliumclusterwidenetworkpolicies", namespaced=False),
)


class _Involved(Model):
    uid: str = ""


class Event(Resource):
    """An Event, from which a check learns why a pod does not start."""

    KIND = Kind("", "v1", "Event", "events", namespaced=True)
    involved_object: _Involved = field(default_factory=_Involved)
    reason: str = ""
    message: str = ""

    @property
    def is_harmless(self) -> bool:
        """Whether it is one of the kubelet's warnings about a pod's resolv.conf, after which the pod still starts."""
        return self.reason in ("DNSConfigForming", "MissingClusterDNS")


class _Image(Model):
    names: tuple[str, ...] | None = None


class _ImageList(Model):
    images: tuple[_Image, ...] = ()


class NodeImages(Resource):
    """The part of a Node that the hub's cache leaves out, because it is large."""

    KIND = Node.KIND
    status: _ImageList = field(default_factory=_ImageList)

    @property
    def pause_image(self) -> str:
        """A pause image that the node has. A kubelet lists only its 50 largest images, so there may be none."""
        names = (name for image in self.status.images for name in image.names or ())
        return next(filter(_PAUSE_IMAGE.fullmatch, names), "")


@dataclass(frozen=True, order=True)
class Place:
    """Where one of a check's pods runs. A node with no other node to talk to gets a second pod."""

    node: str
    second: bool = False


def label_of(check: ClusterCheck) -> str:
    """Give the value of the check's label. It comes from the check's name, so a restored check finds its objects."""
    return _digest(str(check.key))


def labels_of(check: ClusterCheck) -> dict[str, str]:
    return {CHECK_LABEL: label_of(check), MANAGED_BY: "hostward-hub"}


def service_name(check: ClusterCheck) -> str:
    return f"hostward-check-{label_of(check)}"


def pod_name(check: ClusterCheck, place: Place) -> str:
    return f"{service_name(check)}-{_digest(place.node)}{'-2' if place.second else ''}"


def pod_manifest(check: ClusterCheck, place: Place, node: Node, image: str, *, is_backend: bool) -> dict[str, Any]:
    """Make a test pod. It meets the restricted Pod Security Standard, and no taint or cordon keeps it out."""
    labels = labels_of(check) | ({_BACKEND_LABEL: label_of(check)} if is_backend else {})
    # With a controller it holds up no drain, and it is deleted with its Node.
    metadata = {"name": pod_name(check, place), "labels": labels, "ownerReferences": [node.as_owner()]}
    container = {
        "name": "pause",
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "securityContext": {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}},
    }
    spec = {
        "nodeName": node.name,
        "containers": [container],
        "tolerations": [{"operator": "Exists"}],
        "securityContext": {"runAsNonRoot": True, "runAsUser": 65535, "seccompProfile": {"type": "RuntimeDefault"}},
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 0,
        "activeDeadlineSeconds": LONGEST_LIFE,
    }
    return {"metadata": metadata, "spec": spec}


def service_manifest(check: ClusterCheck) -> dict[str, Any]:
    """Make the check's Service. Only a new Service shows that kube-proxy works, since old rules outlive it."""
    spec = {
        "selector": {_BACKEND_LABEL: label_of(check)},
        "ports": [{"port": CLOSED_PORT}],
        "publishNotReadyAddresses": True,
    }
    return {"metadata": {"name": service_name(check), "labels": labels_of(check)}, "spec": spec}


def policy_manifest(check: ClusterCheck) -> dict[str, Any]:
    """Make a policy that allows the test traffic despite other policies, and denies one port as a test."""
    own = {"podSelector": {"matchLabels": {CHECK_LABEL: label_of(check)}}}
    tcp = [{"port": 1, "endPort": DENIED_PORT - 1}, {"port": DENIED_PORT + 1, "endPort": 65535}]
    spec = {**own, "ingress": [{"from": [own]}], "egress": [{"to": [own]}, {"ports": [*tcp, {"protocol": "UDP"}]}]}
    return {"metadata": {"name": service_name(check), "labels": labels_of(check)}, "spec": spec}


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:10]
