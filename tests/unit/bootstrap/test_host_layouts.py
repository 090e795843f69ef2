"""The preflight and the node's scripts, on the files and outputs of hosts that the lab cannot run."""

import os
import stat
from dataclasses import replace

import pytest

from hostward.api.clusters import KubeadmCluster, PodNetwork
from hostward.api.releases import Artifact
from hostward.api.upgrades import Kubeadm
from hostward.bootstrap import kubeadm, kubelet, preflight, tasks, upgrade
from hostward.bootstrap.cloud_config import ANY_HOST, compile_cloud_config
from hostward.bootstrap.cluster_settings import Settings
from hostward.bootstrap.kubelet import Kubelet
from hostward.bootstrap.node_network import NodeNetwork
from hostward.bootstrap.runtime import Runtime
from hostward.bootstrap.shutdown import Shutdown
from tests.support.chroot_sandbox import RELEASE, ChrootSandbox

pytestmark = pytest.mark.integration

NETWORK = NodeNetwork(address="192.168.1.9", pod_network=PodNetwork.DEFAULT, uses_iptables=True)
WORKER = preflight.Needs(version="v1.34.3", binaries="/usr/local/bin", prepares=True, network=NETWORK)
KUBELET = Kubelet(
    "h", "v1.34.3", (Artifact(name="kubelet", arch="amd64", url="http://m/k", sha256="0" * 64),), "id", ""
)
PROXY = "https_proxy=http://u:secret@proxy:3128 NO_PROXY=localhost Odd_Proxy=x"
OS_RELEASES = {
    "Rocky Linux 10": 'ID="rocky"\nID_LIKE="rhel centos fedora"\n',
    "SLES 16": 'ID="sles"\nID_LIKE="suse opensuse"\n',
    "Ubuntu 26.04": "ID=ubuntu\nID_LIKE=debian\n",
}
CGROUP_V1 = (
    "#subsys_name\thierarchy\tnum_cgroups\tenabled\ncpuset\t2\t1\t1\ncpu\t3\t1\t1\nmemory\t0\t1\t{}\npids\t4\t1\t1\n"
)


@pytest.fixture
def root(tmp_path):
    return ChrootSandbox(tmp_path)


def causes(root, needs=WORKER, **options):
    code, output = root.run(preflight.step(needs).run.script, **options)
    assert bool(code) == bool(output), output
    return output.splitlines()


def choose_resolver(root):
    task = tasks.install(KUBELET, kubeadm.Join("https://api", "", "a.b"), again=False, network=NETWORK)
    (script,) = (step.write_file.content for step in task.steps if "resolver" in step.write_file.path)
    return root.run(script.decode())


def test_a_healthy_host_passes_in_silence(root):
    assert causes(root) == causes(root, replace(WORKER, control_plane=True, local_etcd=True)) == []


def test_iptables_does_for_nft_only_where_no_network_policy_is_enforced(root):
    root.path("/usr/sbin").mkdir(parents=True)
    os.mknod(root.path("/usr/sbin/nft"), stat.S_IFCHR)  # hides the file of the layer below
    enforcing = replace(WORKER, network=replace(NETWORK, enforces_policies=True))
    assert causes(root) == []
    assert causes(root, enforcing) == ["It needs nft, to enforce network policies. Run: apt-get install nftables"]


@pytest.mark.parametrize(
    ("system", "command"),
    [
        ("Rocky Linux 10", f"dnf install kernel-modules-extra-{RELEASE}"),
        ("SLES 16", "zypper install kernel-default"),
        ("Ubuntu 26.04", f"apt-get install linux-modules-extra-{RELEASE}"),
    ],
)
def test_missing_modules_are_named_with_the_distributions_package(root, system, command):
    root.write({"/usr/lib/os-release": OS_RELEASES[system], f"/usr/lib/modules/{RELEASE}/modules.dep": ""})
    root.path("/proc/sys/net/bridge/bridge-nf-call-iptables").unlink()
    root.path("/proc/sys/net/bridge").rmdir()
    root.program("modprobe", 'case $2 in br_netfilter | xt_comment) exit 1 ;; *) echo "insmod $2.ko.xz" ;; esac')
    assert causes(root) == [f"Its kernel lacks the modules br_netfilter xt_comment. Run: {command}"]


def test_a_module_that_a_hardening_rule_forbids_is_named(root):
    root.write({"/proc/filesystems": "\text4\n"})
    root.program("modprobe", "echo 'install /bin/true '")
    assert ["keeps the kernel module overlay from loading" in each for each in causes(root)] == [True]


@pytest.mark.parametrize(
    "cgroups",
    [
        {"/sys/fs/cgroup/cgroup.controllers": "cpuset cpu io pids\n"},
        {"/sys/fs/cgroup/cgroup.controllers": None, "/proc/cgroups": CGROUP_V1.format(0)},
    ],
)
def test_the_command_for_a_raspberry_pis_memory_cgroup_keeps_its_one_line(root, cgroups):
    root.write({**cgroups, "/boot/firmware/cmdline.txt": "console=tty1 rootwait\n"})
    (cause,) = causes(root)
    root.program("reboot", ":")
    assert root.run(cause.partition("Run: ")[2]) == (0, "")
    assert root.path("/boot/firmware/cmdline.txt").read_text() == "console=tty1 rootwait cgroup_enable=memory\n"


def test_cgroup_v1_is_refused_from_1_35_unless_the_cluster_allows_it(root):
    root.write({"/sys/fs/cgroup/cgroup.controllers": None, "/proc/cgroups": CGROUP_V1.format(1)})
    newer = replace(WORKER, version="v1.35.0")
    assert causes(root) == causes(root, replace(newer, kubelet={"failCgroupV1": False})) == []
    assert "systemd.unified_cgroup_hierarchy=1" in causes(root, newer)[0]


def test_one_refusal_names_every_cause_with_its_remedy(root):
    root.write({"/etc/resolv.conf": "nameserver 127.0.0.1\n", "/proc/meminfo": "MemTotal: 1000000 kB\n"})
    root.write({"/sys/class/net/cni0/brif/veth1": "", "/var/lib/etcd/member/wal": ""})
    root.write({"/proc/net/tcp": "   0: 00000000:192B 00000000:0000 0A 00000000:00000000\n"})
    root.program(
        "containerd", "echo containerd github.com/containerd/containerd 1.7.24~ds1; echo SystemdCgroup = false"
    )
    needs = replace(WORKER, control_plane=True, local_etcd=True, known_causes=["The hub's own."])
    found = causes(root, needs, read_only="/usr")
    expected = [
        *("The hub's own.", "mv /var/lib/etcd", "ss -ltnp sport = :6443", "ignorePreflightErrors", "mount --bind"),
        *("flex-volume-plugin-dir", "systemctl restart containerd", "echo nameserver ADDRESS", "ip link delete cni0"),
    ]
    assert len(found) == len(expected), found
    assert [words in cause for words, cause in zip(expected, found, strict=True)] == [True] * len(expected), found
    waived = replace(needs, registration={"ignorePreflightErrors": ["Mem", "Port-6443"]})
    assert len(causes(root, waived, read_only="/usr")) == len(expected) - 2


@pytest.mark.parametrize(
    ("version", "systemd", "config", "is_refused"),
    [
        ("1.7.24~ds1", "false", {}, True),
        ("v1.7.27", "true", {}, False),
        ("v1.7.27", "true", {"cgroupDriver": "cgroupfs"}, True),
        ("v1.7.27", "false", {"cgroupDriver": "cgroupfs"}, False),
        ("v2.1.4", "false", {}, False),
    ],
)
def test_a_containerd_that_cannot_tell_its_cgroup_driver_must_have_the_kubelets(
    root, version, systemd, config, is_refused
):
    root.program(
        "containerd", f"echo containerd github.com/containerd/containerd {version}; echo '  SystemdCgroup = {systemd}'"
    )
    assert bool(causes(root, replace(WORKER, kubelet=config))) == is_refused


@pytest.mark.parametrize(
    ("data", "of_the_cluster", "is_refused"),
    [
        ("kind: ClusterConfiguration", None, True),
        ("kind: JoinConfiguration", {"cgroupDriver": "systemd"}, True),
        ("kind: JoinConfiguration", {"cgroupDriver": "cgroupfs"}, False),
        ("kind: JoinConfiguration", None, False),
        ("kind: ClusterConfiguration, cgroup-driver: cgroupfs", None, False),
        ("kind: ClusterConfiguration, path: /etc/containerd/config.toml", None, False),
        ("kind: ClusterConfiguration, run: /opt/prepare.sh", None, False),
    ],
)
def test_under_cloud_config_the_cgroup_driver_is_checked_where_it_is_known(root, data, of_the_cluster, is_refused):
    root.program("containerd", "echo containerd github.com/containerd/containerd 1.7.24; echo SystemdCgroup = false")
    text = f"#cloud-config\nwrite_files:\n- {{path: /run/a, content: '{data}'}}\nruncmd: [kubeadm init]\n"
    config = compile_cloud_config(text.encode(), ANY_HOST)
    task = tasks.install(KUBELET, config, again=False, prepare=Runtime(()), kubelet_config=of_the_cluster)
    code, output = root.run(task.steps[0].run.script)
    assert (code, "SystemdCgroup = true" in output) == (is_refused, is_refused), output


def test_a_read_only_usr_needs_all_of_usr_local_and_another_folder_for_volume_plugins(root):
    (cause,) = causes(root, read_only="/usr/local/lib")
    assert cause.endswith("mount --bind /var/usr-local /usr/local")
    control_plane = replace(WORKER, control_plane=True)
    (cause,) = causes(root, control_plane, read_only="/usr/libexec")
    assert "flex-volume-plugin-dir" in cause
    flags = {"controllerManager": {"extraArgs": [{"name": "flex-volume-plugin-dir", "value": "/opt/exec"}]}}
    assert causes(root, replace(control_plane, cluster=flags), read_only="/usr/libexec") == []


def test_leftovers_are_refused_only_where_the_install_may_not_clear_them(root):
    root.write({"/sys/class/net/flannel.1/mtu": "", "/etc/cni/net.d/10-flannel.conflist": "{}"})
    root.write({"/etc/cni/net.d/87-podman-bridge.conflist": '{"name": "podman"}'})
    assert causes(root) == []
    remedies = [each.partition("Run: ")[2] for each in causes(root, replace(WORKER, prepares=False))]
    assert remedies == ["ip link delete flannel.1", "mv /etc/cni/net.d/10-flannel.conflist /root/"]


@pytest.mark.parametrize(
    ("files", "of_the_cluster", "chosen", "content"),
    [
        ({}, "/run/systemd/resolve/resolv.conf", "/etc/resolv.conf", None),
        ({}, "/etc/the-owners.conf", "/etc/the-owners.conf", None),
        (
            {"/etc/resolv.conf": "nameserver 127.0.0.53\n", "/run/systemd/resolve/resolv.conf": "nameserver 9.9.9.9\n"},
            None,
            "/run/systemd/resolve/resolv.conf",
            None,
        ),
        (
            {
                "/etc/resolv.conf": "nameserver 127.0.0.1\n",
                "/run/NetworkManager/no-stub-resolv.conf": "nameserver 9.9.9.9",
            },
            "/etc/resolv.conf",
            "/run/NetworkManager/no-stub-resolv.conf",
            None,
        ),
        (
            {"/etc/resolv.conf": "search shop\nnameserver ::1\nnameserver 9.9.9.9\n"},
            None,
            "/etc/kubernetes/hostward-resolv.conf",
            "search shop\nnameserver 9.9.9.9\n",
        ),
        ({"/etc/resolv.conf": ""}, None, "/etc/kubernetes/hostward-resolv.conf", "nameserver 192.168.1.9\n"),
    ],
)
def test_each_host_chooses_its_own_resolver_file(root, files, of_the_cluster, chosen, content):
    config = "kind: KubeletConfiguration\n" + (f"resolvConf: {of_the_cluster}\n" if of_the_cluster else "")
    root.write({**files, "/var/lib/kubelet/config.yaml": config, "/etc/kubernetes/.keep": ""})
    assert choose_resolver(root) == choose_resolver(root) == (0, "")
    assert (
        root.path("/var/lib/kubelet/config.yaml").read_text() == f"kind: KubeletConfiguration\nresolvConf: {chosen}\n"
    )
    assert content is None or root.path(chosen).read_text() == content


def test_a_kubelet_that_starts_before_dhcp_has_answered_gives_pods_the_last_resolvers(root):
    root.write({"/var/lib/kubelet/config.yaml": "kind: KubeletConfiguration\n", "/etc/kubernetes/.keep": ""})
    assert choose_resolver(root) == (0, "")
    root.write({"/etc/resolv.conf": ""})
    assert choose_resolver(root) == (0, "")
    assert "resolvConf: /etc/kubernetes/hostward-resolv.conf" in root.path("/var/lib/kubelet/config.yaml").read_text()
    assert root.path("/etc/kubernetes/hostward-resolv.conf").read_text() == "nameserver 192.168.1.1\n"


@pytest.mark.parametrize(
    ("added_since", "forwarding", "overcommit"),
    [
        ({}, "0", "0"),
        ({"/sys/class/net/veth12/mtu": "", "/sys/class/net/cali12/mtu": ""}, "0", "0"),
        ({"/sys/class/net/docker0/mtu": ""}, "1", "0"),
        ({"/etc/sysctl.d/router.conf": "net.ipv4.ip_forward = 1\n"}, "1", "0"),
        ({"/etc/sysctl.d/redis.conf": "# net.ipv4.ip_forward=1\nvm/overcommit_memory=1\n"}, "0", "1"),
    ],
)
def test_clean_up_puts_back_no_sysctl_that_something_else_has_come_to_need(root, added_since, forwarding, overcommit):
    names = [f"/proc/sys/{name}" for name in ("net/ipv4/ip_forward", "net/ipv4/conf/all/forwarding")]
    names.append("/proc/sys/vm/overcommit_memory")
    step = kubelet.note_state()
    root.write({**dict.fromkeys(names, "0\n"), "/sys/class/net/eth0/mtu": ""})
    assert root.run(step.run.script) == (0, "")
    root.write({**dict.fromkeys(names, "1\n"), **added_since})
    assert root.run(step.undo[0].script.run)[0] == 0
    assert [root.path(name).read_text().strip() for name in names] == [forwarding, forwarding, overcommit]


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ({}, ["corednsdeployment-hostward+strategic.yaml"]),
        ({"etcd.yaml": "{}"}, ["etcd.yaml", "corednsdeployment-hostward+strategic.yaml"]),
        ({"corednsdeployment.yaml": "{}"}, ["corednsdeployment.yaml"]),
    ],
)
def test_coredns_is_patched_unless_the_user_patches_it(given, written):
    plane = kubeadm.ControlPlane({}, "192.168.1.9", 6443, dedicated=False)
    first = kubeadm.Init("shop", "api:6443", KubeadmCluster(), plane, Shutdown(), Settings(patches=given))
    *patches, config, _ = kubeadm.init(KUBELET, first)
    assert [each.write_file.path for each in patches] == [f"{kubeadm.PATCHES}/{name}" for name in written]
    assert f"directory: {kubeadm.PATCHES}" in config.write_file.content.decode()


def test_kubeadm_sees_no_proxy_and_is_told_which_of_two_runtimes_to_use(root):
    plane = kubeadm.ControlPlane({}, "192.168.1.9", 6443, dedicated=False)
    first = kubeadm.Init("shop", "api:6443", KubeadmCluster(), plane, Shutdown(), Settings())
    *_, config, init = tasks.install(KUBELET, first, again=False).steps
    root.socket("/run/cri-dockerd.sock")
    root.write({config.write_file.path: config.write_file.content.decode()})
    root.write({"/usr/local/bin/kubeadm": '#!/bin/sh\nenv | grep -i _proxy; grep -A1 ^nodeRegistration "$3"; exit 7'})
    root.path("/usr/local/bin/kubeadm").chmod(0o755)
    root.program("sync", "case $1 in -f) echo synced ;; esac")
    expected = "nodeRegistration:\n  criSocket: unix:///run/cri-dockerd.sock\nsynced\n"
    assert root.run(init.run.script, variables=PROXY) == (7, expected)
    assert not root.path(config.write_file.path).is_file()


@pytest.mark.parametrize(
    ("command", "downloads_have_proxy"),
    [("kubeadm init", True), ("sh -c 'kubeadm init'", True), ("/stand-ins/kubeadm init", False)],
)
def test_the_kubeadm_of_a_cloud_config_sees_no_proxy(root, command, downloads_have_proxy):
    data = f'#cloud-config\nruncmd:\n- echo "download by $https_proxy."\n- {command}\n'
    task = tasks.install(KUBELET, compile_cloud_config(data.encode(), ANY_HOST), again=False)
    root.program("kubeadm", 'echo "kubeadm $1 with $(env | grep -ci _proxy)"')
    root.program("sync", ":")
    code, output = root.run(task.steps[-1].run.script, variables=PROXY)
    assert (code, output.splitlines()[-1], "secret" in output) == (0, "kubeadm init with 0", downloads_have_proxy)


def test_a_host_with_no_kubelet_folder_yet_is_prepared(root):
    task = tasks.install(KUBELET, kubeadm.Join("https://api", "", "a.b"), again=False, prepare=Runtime(()))
    (prepare,) = (step for step in task.steps if step.name == "prepare the host")
    root.program("systemctl", ":")
    root.program("sync", 'for path; do case $path in /*) [ -e "$path" ] || exit 1 ;; esac; done')
    assert root.run(prepare.run.script) == (0, "")


def test_a_pod_network_that_the_host_runs_as_its_own_service_is_no_leftover(root):
    root.write({"/sys/class/net/flannel.1/mtu": "", "/proc/812/comm": "flanneld\n"})
    assert causes(root, replace(WORKER, prepares=False)) == []


@pytest.mark.parametrize(
    ("applies", "asked", "words"),
    [
        (True, (), "upgrade apply v1.34.3 --yes --ignore-preflight-errors CreateJob"),
        (True, ("Mem",), "upgrade apply v1.34.3 --yes --ignore-preflight-errors Mem,CreateJob"),
        (True, ("All",), "upgrade apply v1.34.3 --yes --ignore-preflight-errors All"),
        (False, (), "upgrade node"),
    ],
)
def test_the_test_job_of_kubeadm_cannot_fail_an_upgrade(root, applies, asked, words):
    job = upgrade.Job("u", "mark", 1, "c1", "v1.34.3", 60, control_plane=True, applies=applies)
    task = upgrade.run_kubeadm(job, upgrade.Recipe((), options=Kubeadm(ignore_preflight_errors=asked)))
    (step,) = (each for each in task.steps if each.name.startswith("kubeadm upgrade"))
    root.write({f"{job.stage}/kubeadm": '#!/bin/sh\necho "$*"\n', "/etc/kubernetes/kubelet.conf": ""})
    root.path(f"{job.stage}/kubeadm").chmod(0o755)
    root.program("sync", ":")
    assert root.run(step.run.script) == (0, f"{words}\n")
