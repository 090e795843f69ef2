"""A real control plane that loses its etcd, and gets it back."""

import pytest

from tests.support.lab_site import condition, output_of, until
from tests.support.provisioned_cluster import FAST_RESTART_PATCHES, ProvisionedCluster

STOP = """
    systemctl stop kubelet
    pkill -KILL -x kube-apiserver; pkill -KILL -x etcd
    while pgrep -x 'etcd|kube-apiserver' >/dev/null; do sleep 0.1; done
"""


@pytest.mark.slow
@pytest.mark.timeout(900)
def test_a_control_plane_with_an_empty_etcd_is_another_cluster_until_its_snapshot_is_restored(own_lab):
    lab = own_lab(hosts=1, bare=True)
    shop, (host,) = ProvisionedCluster(lab), lab.hosts
    shop.create(patches=FAST_RESTART_PATCHES)
    shop.log_in()
    keys, etcd = "/etc/kubernetes/pki/etcd", ("exec", "-n", "kube-system", f"etcd-{host.name}", "--")
    login = (f"--cacert={keys}/ca.crt", f"--cert={keys}/peer.crt", f"--key={keys}/peer.key")
    shop.kubectl(*etcd, "etcdctl", *login, "snapshot", "save", "/var/lib/etcd/snapshot.db")
    member = (f"--name={host.name}", f"--initial-cluster={host.name}=https://{host.address}:2380")
    member += (f"--initial-advertise-peer-urls=https://{host.address}:2380", "--data-dir=/var/lib/etcd/restored")
    shop.kubectl(*etcd, "etcdutl", "snapshot", "restore", "/var/lib/etcd/snapshot.db", *member)

    def reason(kind, name):
        return condition(lab.hub_get(kind, name))["reason"]

    host.sh(f"{STOP} rm -r /var/lib/etcd/member; systemctl start kubelet")
    until(lambda: reason("hostwardclusters", "shop") == "ClusterChanged", 180)
    assert "hostward cluster accept shop" in output_of(lab.hostward("why", host.name, check=False))
    assert lab.hostward("status", "--check", check=False).returncode == 1
    flags = ("--cluster", "shop", "--notice-period", "0s", "--name", "m")
    assert "not the same cluster" in output_of(
        lab.hostward("maintenance", "start", host.name, *flags, "--timeout", "10s", check=False)
    )

    host.sh(f"{STOP} cd /var/lib/etcd; rm -r member; mv restored/member .; systemctl start kubelet")
    until(lambda: reason("hostwardclusters", "shop") == "Reachable", 180)
    until(lambda: reason("hostwardmachines", f"shop-{host.name}") == "NodeReady")
