"""Reads the files for clusterctl, and substitutes their variables as clusterctl does."""

import re
from pathlib import Path

import yaml

FOLDER = Path(__file__).parents[2] / "deploy/cluster-api"
FOR_GENERATE = {
    "CLUSTER_NAME": "shop",
    "KUBERNETES_VERSION": "v1.34.3",
    "CONTROL_PLANE_MACHINE_COUNT": "3",
    "WORKER_MACHINE_COUNT": "2",
    "CONTROL_PLANE_ENDPOINT_IP": "192.0.2.10",
}


def filled(name, variables):
    """Return a file's objects. A variable with no value is a KeyError. `$$` is refused, as clusterctl halves it."""

    def value(found):
        return variables[found[1]] if found[2] is None else variables.get(found[1], found[2])

    text = re.sub(r"\$\{(\w+)(?::=([^}]*))?\}", value, (FOLDER / name).read_text())
    assert not re.search(r"\$[{$]", text)
    return list(yaml.safe_load_all(text))


def only(kind, objects):
    (found,) = (each for each in objects if each["kind"] == kind)
    return found


def kubeadm_specs(template):
    return {
        "control-plane": only("KubeadmControlPlane", template)["spec"]["kubeadmConfigSpec"],
        "worker": only("KubeadmConfigTemplate", template)["spec"]["template"]["spec"],
    }
