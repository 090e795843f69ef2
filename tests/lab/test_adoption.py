"""Nodes that were joined by hand, with their programs where packages put them."""

import json

import pytest

from hostward.lab import images
from tests.support.lab_site import JOIN, SCRATCH, condition, disk, main_pid, output_of, until

pytest_plugins = ["tests.support.lab_site"]

BY_HAND = """\
for program in kubeadm kubelet; do curl -fsS -o /usr/bin/$program {files}/$program; chmod 755 /usr/bin/$program; done
cat >/etc/systemd/system/kubelet.service <<'END'
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --config=/var/lib/kubelet/config.yaml --kubeconfig=/etc/kubernetes/kubelet.conf \\
  --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf --node-ip={address} $KUBELET_KUBEADM_ARGS
Restart=always
[Install]
WantedBy=multi-user.target
END
systemctl enable kubelet
"""

pytestmark = pytest.mark.extended


@pytest.fixture
def joined(site):
    """A host of its own, whose Node is `old.example`."""
    host, config = site.new_host(), site.join_file("old.example")
    files = f"{site.lab.mirror_url}/v1.33.4/bin/linux/{images.architecture()}"
    host.sh(BY_HAND.format(files=files, address=host.address))
    host.write(config["path"], config["content"])
    host.run(*JOIN)
    until(lambda: site.lab.kubectl("wait", "--for=condition=Ready", "node/old.example"))
    return host


def test_a_node_is_adopted_untouched_then_upgraded_and_let_go_as_it_is(site, joined):
    name, pod = f"lab-{joined.name}", site.run_pod("old.example")
    before = (main_pid(joined, "kubelet"), {line for line in disk(joined) if "/log/" not in line})
    assert "node old.example is adopted: kubeadm" in site.hostward("machine", "adopt", "--cluster", "lab").stdout
    assert "has a machine" in site.hostward("machine", "adopt", "--cluster", "lab").stdout
    assert site.machine(name)["status"]["adopted"]["paths"]["program"] == "/usr/bin/kubelet"
    assert (main_pid(joined, "kubelet"), {line for line in disk(joined) if "/log/" not in line}) == before
    site.lab.kubectl("delete", "pod", pod, "--force")

    site.afterwards.callback(site.lab.hub_kubectl, "delete", "clusterupgrades", "--all")
    site.hostward("upgrade", "start", "1.34.3", "--cluster", "lab", "--allow-downtime", "--notice-period", "0s")
    kubelet = main_pid(joined, "kubelet")
    assert "its node is left as it was" in site.delete(name=name).stdout
    assert (main_pid(joined, "kubelet"), joined.sh("/usr/bin/kubelet --version")) == (kubelet, "Kubernetes v1.34.3")
    until(lambda: condition(site.host(joined.name))["reason"] == "NodeFound")
    assert site.host(joined.name)["spec"]["kept"]["team"] == "default"
    assert "providerID" not in site.lab.get("node", "old.example")["spec"]
    assert "is a node already" in output_of(site.create(joined, check=False))
    site.delete()
    assert (main_pid(joined, "kubelet"), site.nodes()) == (kubelet, ["old.example"])


def test_an_adopted_node_is_rebooted_shown_and_when_asked_wiped_with_its_data(site, joined):
    name = f"lab-{joined.name}"
    site.hostward("machine", "adopt", "old.example", "--cluster", "lab")
    boot = joined.boot_id()
    site.hostward("maintenance", "start", "old.example", "--cluster", "lab", "--reboot", "--notice-period", "0s")
    assert joined.boot_id() != boot
    site.afterwards.callback(site.hostward, "capability", "uninstall", "topology", "--force", "--delete-stored-data")
    site.hostward("capability", "install", "topology", "--cluster", "lab")
    shown = json.loads(site.hostward("topology", "show", "--around", f"host/{joined.name}", "-o", "json").stdout)
    assert "Node/old.example" in {node["id"] for node in shown["nodes"]}

    site.run_pod("old.example")
    for folder in "volume", "kept":
        joined.write(f"{SCRATCH}/{folder}/data", "rows")
    site.delete("--wipe", "--wipe-folder", f"{SCRATCH}/volume/", name=name)
    assert joined.sh(f"cd {SCRATCH}; find volume kept /etc/kubernetes /var/lib/kubelet -mindepth 1") == "kept/data"
    assert (joined.sh("pgrep -l 'kubelet|containerd-shim' || systemctl is-enabled kubelet || :"), site.nodes()) == (
        "disabled",
        [],
    )


def test_a_host_whose_kubelet_trusts_another_ca_is_not_adopted_or_wiped(site, joined):
    joined.sh(
        "sed -i 's/certificate-authority-data: .*/certificate-authority-data: b3RoZXI=/' /etc/kubernetes/kubelet.conf"
    )
    kubelet = main_pid(joined, "kubelet")
    assert "It is a node of another cluster" in output_of(
        site.hostward("machine", "adopt", "--cluster", "lab", check=False)
    )
    site.delete("--wipe", name=f"lab-{joined.name}")
    assert (main_pid(joined, "kubelet"), site.nodes()) == (kubelet, ["old.example"])
