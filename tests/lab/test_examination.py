"""A host goes to another team only when the host itself shows nothing of the last one's, whatever the records say."""

import json

import pytest

from hostward.lab import images
from tests.support.lab_site import AGENT, condition, is_connected, main_pid, output_of, until

pytest_plugins = ["tests.support.lab_site"]

pytestmark = pytest.mark.extended


def run_to_end(lab, node, script, **volumes):
    """Run a pod for a moment, with each of these volumes at /NAME, and delete it."""
    container = {"name": "writer", "image": images.BUSYBOX, "command": ["sh", "-ec", script]}
    container["volumeMounts"] = [{"name": name, "mountPath": f"/{name}"} for name in volumes]
    spec = {"nodeName": node, "restartPolicy": "Never", "containers": [container]}
    spec["volumes"] = [{"name": name, **source} for name, source in volumes.items()]
    pod = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "writer"}, "spec": spec}
    lab.kubectl("create", "-f", "-", stdin=json.dumps(pod))
    lab.kubectl("wait", "pod/writer", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m")
    lab.kubectl("delete", "pod", "writer")


def host_path(path):
    return {"hostPath": {"path": path, "type": "DirectoryOrCreate"}}


def local_volume(site, node, path):
    only_there = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": [node]}]}
    size, modes = {"storage": "1Mi"}, {"accessModes": ["ReadWriteOnce"]}
    specs = {
        "PersistentVolume": {
            "capacity": size,
            "local": {"path": path},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [only_there]}},
            "claimRef": {"namespace": "default", "name": "rows"},
        },
        "PersistentVolumeClaim": {"resources": {"requests": size}, "volumeName": "rows"},
    }
    for kind, spec in specs.items():
        manifest = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "rows"}, "spec": spec | modes}
        site.lab.kubectl("create", "-f", "-", stdin=json.dumps(manifest))
        site.afterwards.callback(site.lab.kubectl, "delete", kind, "rows", "--wait=false")
    site.lab.kubectl("wait", "pvc/rows", "--for=jsonpath={.status.phase}=Bound", "--timeout=1m")
    return {"persistentVolumeClaim": {"claimName": "rows"}}


def reason(site, name):
    return condition(site.host(name))["reason"]


def test_a_clean_up_removes_the_teams_images_from_the_hosts_own_runtime_and_keeps_older_ones(lab, site):
    host = site.new_host()
    ctr = "ctr -n k8s.io images"
    site.create(host)
    run_to_end(lab, host.name, "true")
    busybox = host.sh(f"{ctr} ls -q | grep -F {images.BUSYBOX}")
    host.sh(f"{ctr} export /var/tmp/busybox.tar {busybox}")
    site.delete()
    assert "busybox" not in host.sh(f"{ctr} ls -q")

    host.sh(f"{ctr} import /var/tmp/busybox.tar")
    before = set(host.sh(f"{ctr} ls -q").split())
    site.create(host)
    run_to_end(lab, host.name, "true")
    host.sh(f"{ctr} tag --force $({ctr} ls -q | grep pause: | head -n 1) {busybox}")  # as a pull of a newer one would
    site.delete()
    assert before <= set(host.sh(f"{ctr} ls -q").split())
    assert len(host.sh(f"{ctr} ls | awk '/busybox/ {{ print $3 }}' | sort -u").split()) == 1
    host.sh(f"{ctr} export /var/tmp/after.tar {busybox}; cmp /var/tmp/busybox.tar /var/tmp/after.tar")


def test_what_a_pod_wrote_long_ago_keeps_the_host_for_its_team_until_it_is_wiped(lab, site):
    host = site.new_host()
    host.sh("mkdir /srv/unused; echo own >/srv/unused/older")
    site.create(host)
    host.run("mkdir", "/srv/local")
    volumes = {"data": host_path("/srv/a team's data"), "unused": host_path("/srv/unused")}
    volumes |= {"local": local_volume(site, host.name, "/srv/local"), "own": {"emptyDir": {}}}
    volumes |= {"logs": host_path("/var/log"), "host": host_path("/")}
    run_to_end(lab, host.name, "for each in data local own logs; do echo rows >/$each/file; done", **volumes)

    assert f"hostward host wipe {host.name}" in site.delete().stdout
    kept = {"team": "default", "findings": {"volumes": ["/srv/a team's data", "/srv/local"]}}
    assert (site.host(host.name)["spec"]["kept"], site.phase(host.name)) == (kept, "Quarantined")
    assert host.read("/srv/local/file") == "rows\n"

    site.hostward("host", "retire", host.name)  # the hub forgets all, and the host does not
    host.enrol()
    until(lambda: reason(site, host.name) == "DataFound")
    assert "is wiped and Available" in site.hostward("host", "wipe", host.name).stdout
    assert host.sh("find /srv /var/log/file -type f") == "/srv/unused/older\n/var/log/file"
    assert not host.exists("/var/lib/hostward-volumes")


def test_a_node_whose_record_was_emptied_fails_its_clean_up_and_can_be_wiped(site):
    host = site.new_host()
    site.create(host)
    host.sh(f"""
        systemctl stop {AGENT}
        cd /var/lib/hostward; : >record/entries.jsonl; truncate -s 20 tasks/*.json key
        systemctl start {AGENT}
    """)
    until(lambda: is_connected(host) and condition(site.host(host.name), "FilesDamaged")["status"] == "True")

    failed = site.delete(check=False)
    assert failed.returncode == 1
    assert f"hostward host wipe {host.name}" in output_of(failed)
    assert (site.phase(host.name), reason(site, host.name)) == ("Quarantined", "CleanUpFailed")
    site.delete("--force")
    assert "is wiped and Available" in site.hostward("host", "wipe", host.name).stdout
    assert (main_pid(host, "kubelet"), host.sh("find /etc/kubernetes /var/lib/kubelet -type f")) == (0, "")


def test_a_node_that_has_lost_the_agents_folder_is_quarantined_and_adopted_by_its_own_team(lab, site):
    host = site.new_host()
    site.create(host)
    host.sh(f"systemctl stop {AGENT}; rm -r /var/lib/hostward")
    host.enrol()
    name = until(lambda: json.loads(host.read("/var/lib/hostward/host.json"))["name"])
    assert name != host.name
    until(lambda: reason(site, name) == "NodeFound")

    site.hostward("host", "retire", host.name)
    host.sh("systemctl restart kubelet")
    until(lambda: site.nodes() == [host.name])
    site.hostward("machine", "adopt", "--cluster", "lab")
    assert site.host(name)["spec"]["pool"]["namespace"] == "default"
