"""Installs on a lab host with the standalone scripts, with neither hub nor agent."""

import json

import msgspec

from hostward.api.releases import KubernetesRelease
from hostward.bootstrap import standalone, tasks
from hostward.bootstrap.cloud_config import HostVariables, compile_cloud_config
from hostward.bootstrap.distributions import binaries_of
from hostward.bootstrap.kubelet import Kubelet
from hostward.lab import images
from hostward.wire.examination import VOLUME_NOTES

PROVIDER_ID = "hostward://scripted/0123456789"
CLAIM = "0123456789"


def install_script(lab, host, version, *, only_if_missing=True, **document):
    """Return the install script for the lab's release of that version, and a cloud-config with these keys."""
    release = msgspec.convert(lab.hub_get("kubernetesreleases", version.replace("+", "-")), KubernetesRelease)
    binaries = binaries_of(release, images.architecture())
    config = compile_cloud_config(
        f"#cloud-config\n{json.dumps(document)}".encode(), HostVariables(host.name, CLAIM, PROVIDER_ID)
    )
    node = Kubelet(host.name, version, binaries, PROVIDER_ID, host.address, only_if_missing)
    task = tasks.install(node, config, again=False)
    task.record = CLAIM
    return standalone.install_script(task)


def run(host, script, check=True):
    """Run a script on the host, and return its standard error. Without `check`, the script must fail."""
    done = host.run("sh", stdin=script, check=check)
    assert check or done.returncode, "it should have failed"
    return done.stderr


def uninstall(host, check=True):
    output = run(host, standalone.uninstall_script(CLAIM), check)
    host.run("rm", "-rf", VOLUME_NOTES)  # of the lab host's agent, which a host with these scripts would not have
    return output
