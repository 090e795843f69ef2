"""k3s and RKE2 on real hosts. Their programs and installers are the stand-ins in `stand_ins/`."""

import hashlib
import io
import json
import shutil
import tarfile
from pathlib import Path

import pytest

from hostward.bootstrap import adoption, steps
from hostward.lab import images
from tests.support import standalone_install
from tests.support.lab_site import RUNS, SCRATCH, assert_as_before, disk, until

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended

STAND_INS = Path(__file__).with_name("stand_ins")
VERSIONS = {"k3s": "v1.34.3+k3s1", "rke2": "v1.34.3+rke2r1"}
SENTINEL = "mkdir -p /run/cluster-api && echo success > /run/cluster-api/bootstrap-success.complete"


def program(name):
    return (STAND_INS / "program.sh").read_bytes().replace(b"@VERSION@", VERSIONS[name].encode())


def add_release(site, name):
    """On the lab's mirror, in the official layout."""
    architecture, folder = images.architecture(), site.lab.mirror_dir / VERSIONS[name]
    folder.mkdir()
    site.afterwards.callback(shutil.rmtree, folder)
    if name == "k3s":
        (folder / ("k3s" if architecture == "amd64" else f"k3s-{architecture}")).write_bytes(program(name))
        (folder / f"k3s-airgap-images-{architecture}.tar.zst").write_text("images")
    else:
        with tarfile.open(folder / f"rke2.linux-{architecture}.tar.gz", "w:gz") as archive:
            member = tarfile.TarInfo("bin/rke2")
            member.size, member.mode = len(program(name)), 0o755
            archive.addfile(member, io.BytesIO(program(name)))
        (folder / f"rke2-images.linux-{architecture}.tar.zst").write_text("images")
    sums = "".join(f"{hashlib.sha256(file.read_bytes()).hexdigest()}  {file.name}\n" for file in folder.iterdir())
    (folder / f"sha256sum-{architecture}.txt").write_text(sums)
    shutil.copyfile(STAND_INS / f"{name}-install.sh", folder / "install.sh")
    site.hostward("release", "add", VERSIONS[name], "--from-url", site.lab.mirror_url, "--images")
    site.afterwards.callback(site.hostward, "release", "delete", VERSIONS[name])


def air_gapped(name, role, settings="token: stand-in-token\n"):
    """In the shape that the two bootstrap providers give it."""
    if name == "k3s":
        runcmd = [f"INSTALL_K3S_SKIP_DOWNLOAD=true INSTALL_K3S_EXEC='{role}' /opt/install.sh && {SENTINEL}"]
    else:
        runcmd = [
            f"INSTALL_RKE2_ARTIFACT_PATH=/opt/rke2-artifacts INSTALL_RKE2_TYPE={role} sh /opt/install.sh",
            f"systemctl mask rke2-{'agent' if role == 'server' else 'server'}.service",
            f"systemctl enable rke2-{role}.service",
            f"systemctl start rke2-{role}.service",
            SENTINEL,
        ]
    return {"write_files": [{"path": f"/etc/rancher/{name}/config.yaml", "content": settings}], "runcmd": runcmd}


def assert_gone(host, before):
    assert_as_before(host, before)
    assert host.sh("pgrep -l -x 'k3s|rke2' || :; systemctl list-units --all --no-legend 'k3s*' 'rke2*'") == ""


@pytest.fixture
def host(site, host):
    site.afterwards.callback(standalone_install.uninstall, host)
    return host


def test_a_k3s_machine_becomes_a_node_with_its_provider_id_and_comes_back_clean(lab, site, host):
    add_release(site, "k3s")
    kubelet = f"{lab.mirror_url}/v1.34.3/bin/linux/{images.architecture()}/kubelet"
    host.sh(f"curl -fsS -o {SCRATCH}/kubelet {kubelet}; chmod 755 {SCRATCH}/kubelet")
    token = json.loads(site.join_file(host.name)["content"])["discovery"]["bootstrapToken"]["token"]
    data = air_gapped("k3s", "agent", f"server: {lab.cluster_url}\ntoken: {token}\nkubelet-arg:\n- max-pods=17\n")
    before = disk(host)

    site.create(host, "--version", VERSIONS["k3s"], *site.cloud_config(*data["runcmd"], files=data["write_files"]))
    assert f"--provider-id={site.machine()['spec']['providerID']} " in host.sh("pgrep -a -x kubelet")
    assert lab.get("node", host.name)["status"]["capacity"]["pods"] == "17"

    site.delete()
    assert host.read(RUNS) == "k3s-agent-uninstall.sh\n"
    assert site.nodes() == []
    assert_gone(host, before)


@pytest.mark.parametrize(("name", "role"), [("k3s", "server"), ("rke2", "server"), ("rke2", "agent")])
def test_each_role_is_installed_from_a_release_and_removed(site, host, name, role):
    add_release(site, name)
    before = disk(host)
    standalone_install.run(
        host, standalone_install.install_script(site.lab, host, VERSIONS[name], **air_gapped(name, role))
    )
    until(
        lambda: host.read(f"/var/lib/rancher/{name}/agent/flags") == f"--provider-id={standalone_install.PROVIDER_ID}\n"
    )
    standalone_install.uninstall(host)
    assert host.read(RUNS) == f"{name}-uninstall.sh\n"
    assert_gone(host, before)
    if (name, role) == ("rke2", "agent"):  # its uninstall script deletes the pod network of the host's own runtime
        until(lambda: site.phase(host.name) == "Available")  # its agent has seen the node come and go
        assert "is Ready" in site.create(host).stdout


def test_a_k3s_from_the_hosts_image_is_used_and_outlives_its_own_uninstaller(site, host):
    add_release(site, "k3s")
    site.afterwards.callback(host.sh, "rm -r /usr/local/bin/k3s /var/lib/rancher /opt/install.sh")
    own = program("k3s") + b"# the image's own\n"
    host.write("/usr/local/bin/k3s", own, 0o755)
    host.write("/opt/install.sh", (STAND_INS / "k3s-install.sh").read_text() + "# the image's own\n", 0o755)
    host.write("/var/lib/rancher/k3s/agent/images/own.tar", "images", 0o600)
    before = disk(host)

    standalone_install.run(
        host, standalone_install.install_script(site.lab, host, VERSIONS["k3s"], **air_gapped("k3s", "server"))
    )
    assert host.read_bytes("/usr/local/bin/k3s") == own
    assert host.sh("ls /var/lib/rancher/k3s/agent/images") == "own.tar"
    standalone_install.uninstall(host)
    assert host.read(RUNS) == "k3s-uninstall.sh\n"
    assert_gone(host, before)


def test_the_local_volumes_of_k3s_outlive_its_uninstaller_on_their_own_disk_or_not(site, host):
    add_release(site, "k3s")
    site.afterwards.callback(host.sh, "rm -rf /var/lib/kept-volumes /var/lib/rancher")
    standalone_install.run(
        host, standalone_install.install_script(site.lab, host, VERSIONS["k3s"], **air_gapped("k3s", "server"))
    )
    storage = "/var/lib/rancher/k3s/storage"
    host.write(f"{storage}/plain/data", "rows")
    host.write(f"{SCRATCH}/disk/data", "more rows")
    host.sh(f"mkdir '{storage}/a disk'; mount --bind {SCRATCH}/disk '{storage}/a disk'")
    standalone_install.uninstall(host)
    assert host.read(f"{SCRATCH}/disk/data") == "more rows"
    assert host.sh("cat /var/lib/kept-volumes/k3s-*/storage/plain/data") == "rows"


@pytest.mark.parametrize("told", ["--data-dir {}", "-d={}", "K3S_DATA_DIR={}"])
def test_an_adoption_finds_the_folder_of_a_k3s_that_has_blanked_its_arguments(site, host, told):
    data, body = f"{SCRATCH}/k3s", "A" * 100
    host.write(f"{data}/agent/kubelet.kubeconfig", "    certificate-authority: ca.crt\n")
    host.write(f"{data}/agent/ca.crt", body)
    host.write(f"{SCRATCH}/program", "#!/bin/sh\nexec sleep 600\n", 0o755)
    setting, flags = (f"--setenv={told}", "") if told.startswith("K3S") else ("", told)
    host.sh(f"systemd-run --unit=k3s-simulated {setting} {SCRATCH}/program server {flags}".format(data))
    site.afterwards.callback(host.sh, "systemctl stop k3s-simulated")
    script = steps.script("adopted/inspect.sh", authorities=body)
    assert adoption.found_in(until(lambda: host.sh(script))).paths["data"] == data


def test_a_host_that_is_a_k3s_node_already_is_refused_and_left_alone(site, host):
    add_release(site, "k3s")
    site.afterwards.callback(host.sh, "rm -r /var/lib/rancher")
    host.write("/var/lib/rancher/k3s/server/token", "theirs")
    before = disk(host)
    script = standalone_install.install_script(site.lab, host, VERSIONS["k3s"], **air_gapped("k3s", "agent"))
    assert "It is a node already" in standalone_install.run(host, script, check=False)
    assert "nothing to undo" in standalone_install.uninstall(host)
    assert disk(host) == before


def test_clean_up_fails_while_the_program_still_runs(site, host):
    add_release(site, "k3s")
    data = air_gapped("k3s", "agent")
    data["runcmd"].append("systemd-run --unit=stray /usr/local/bin/k3s agent")
    standalone_install.run(host, standalone_install.install_script(site.lab, host, VERSIONS["k3s"], **data))
    site.afterwards.callback(host.sh, "systemctl stop stray")
    assert "k3s is still running" in standalone_install.uninstall(host, check=False)
