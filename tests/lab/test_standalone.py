"""Real nodes, installed and removed by the scripts that stand in for the agent."""

import pytest

from hostward.bootstrap import standalone
from hostward.lab import images
from tests.support import standalone_install
from tests.support.lab_site import JOIN, RUNS, SCRATCH, assert_as_before, condition, disk, main_pid, runs, until

pytest_plugins = ["tests.support.lab_site"]
pytestmark = pytest.mark.extended


@pytest.fixture
def host(site, host):
    site.afterwards.callback(standalone_install.uninstall, host)
    return host


def join_script(site, host, *runcmd):
    files = [site.join_file(host.name)]
    return standalone_install.install_script(site.lab, host, "v1.34.3", write_files=files, runcmd=[*runcmd, JOIN])


def ready_node(site, host):
    until(lambda: condition(site.lab.get("node", host.name) or {})["status"] == "True")
    return site.lab.get("node", host.name)


def test_a_node_is_installed_once_whatever_is_run_again_and_is_removed_whole(site, host):
    before = disk(host)
    script = join_script(site, host, f"echo run >>{RUNS}", f"cat {JOIN[-1]}", f"[ -e {SCRATCH}/mended ] || exit 9")
    said = standalone_install.run(host, script, check=False)
    assert "(runcmd) failed: exit code 9" in said
    assert '"token": "[redacted]"' in said

    host.write(f"{SCRATCH}/mended", "")
    assert "undoing the last attempt" in standalone_install.run(host, script)
    assert ready_node(site, host)["spec"]["providerID"] == standalone_install.PROVIDER_ID
    site.run_pod(host.name)

    def state():
        files = host.sh("find /etc /usr/local -type f -printf '%p %i %C@\\n'")
        return files, main_pid(host, "kubelet"), runs(host)

    installed = state()
    assert "installed already" in standalone_install.run(host, script)
    assert state() == installed
    host.reboot()
    assert "installed already" in standalone_install.run(host, script)
    assert runs(host) == 2

    standalone_install.uninstall(host)
    assert_as_before(host, before)
    assert not host.exists(standalone.HOME)
    assert "nothing to undo" in standalone_install.uninstall(host)


def test_programs_of_the_right_version_are_used_and_left(site, host):
    source = f"{site.lab.mirror_url}/v1.34.3/bin/linux/{images.architecture()}"
    site.afterwards.callback(host.sh, "rm /usr/bin/kubeadm /usr/bin/kubelet")
    for program in ("kubeadm", "kubelet"):
        host.sh(f"curl -fsS -o /usr/bin/{program} {source}/{program}; chmod 755 /usr/bin/{program}")
    before = disk(host)

    assert "Failed on the way" in standalone_install.run(
        host, join_script(site, host, "false")
    )  # harmless beside a real join
    assert ready_node(site, host)["spec"]["providerID"] == standalone_install.PROVIDER_ID
    assert host.sh(f"readlink /proc/{main_pid(host, 'kubelet')}/exe") == "/usr/bin/kubelet"
    assert host.sh("find /usr/local/bin -name 'kube*'") == ""
    standalone_install.uninstall(host)
    assert_as_before(host, before)

    standalone_install.run(host, standalone_install.install_script(site.lab, host, "v1.33.4", runcmd=["true"]))
    assert host.sh("kubeadm version -o short") == "v1.33.4"
    standalone_install.uninstall(host)
    assert_as_before(host, before)


def test_a_write_to_a_read_only_disk_fails_and_can_be_undone(site, host):
    host.write(f"{SCRATCH}/fixed/file", "theirs")
    host.sh(f"mount --bind -o ro {SCRATCH}/fixed {SCRATCH}/fixed")
    site.afterwards.callback(host.sh, f"umount {SCRATCH}/fixed")
    files = [{"path": f"{SCRATCH}/fixed/file", "content": "ours"}]
    script = standalone_install.install_script(site.lab, host, "v1.34.3", write_files=files)
    assert f"cannot write {SCRATCH}/fixed/file" in standalone_install.run(host, script, check=False)
    assert "undone and checked" in standalone_install.uninstall(host)


def test_the_uninstall_reaches_through_no_mount(site, host):
    site.afterwards.callback(host.sh, "umount '/var/lib/kubelet/the owner'; rmdir '/var/lib/kubelet/the owner'")
    host.sh(f"""
        mkdir {SCRATCH}/owner {SCRATCH}/volume '/var/lib/kubelet/the owner'
        mount --bind {SCRATCH}/owner '/var/lib/kubelet/the owner'
    """)
    volume = "'/var/lib/kubelet/pods/a 1/volume'"
    runcmd = [f"mkdir -p {volume}", f"mount --bind {SCRATCH}/volume {volume}", f"touch {SCRATCH}/owner/a {volume}/b"]
    standalone_install.run(host, standalone_install.install_script(site.lab, host, "v1.34.3", runcmd=runcmd))
    standalone_install.uninstall(host)
    assert host.sh(f"cd {SCRATCH}; ls owner/* volume/*").split() == ["owner/a", "volume/b"]
    assert host.sh("ls /var/lib/kubelet") == "the owner"
