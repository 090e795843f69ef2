"""The checks that a host makes before any drain, run on a lab host with the real kubeadm and no cluster."""

import pytest

from hostward.api.upgrades import Kubeadm
from hostward.bootstrap import upgrade as recipes
from hostward.lab import images, registry
from tests.support.static_pods import CONFIG, EDITS, with_no_edit, written_by

pytestmark = pytest.mark.extended

OLD, NEW = "v1.33.4", "v1.34.3"
JOB = recipes.Job("u", "mark", 1, "c1", NEW, 60)


@pytest.fixture
def host(lab):
    spare = lab.add_host()
    for version, folder in (OLD, "/usr/local/bin"), (NEW, JOB.stage):
        url = f"{lab.mirror_url}/{version}/bin/linux/{images.architecture()}/kubeadm"
        spare.sh(f"mkdir -p {folder} /var/lib/kubelet; curl -fsS -o {folder}/kubeadm {url}; chmod +x {folder}/kubeadm")
    return spare


def run_step(host, name, job=JOB, before="", **recipe):
    (step,) = [each for each in recipes.prepare(job, recipes.Recipe((), **recipe)).steps if each.name == name]
    command = "cat >/run/step && https_proxy=http://me:hunter2@127.0.0.1:9 sh /run/step </dev/null 2>&1"
    done = host.run("sh", "-c", command, stdin=before + step.run.script, check=False)
    assert "hunter2" not in done.stdout
    return done.returncode, done.stdout


def test_a_host_tells_an_edit_of_a_static_pod_from_kubeadms_own_changes(host):
    def compare(manifests, **recipe):
        for name, text in manifests.items():
            host.write(f"/etc/kubernetes/manifests/{name}.yaml", text)
        code, output = run_step(host, "compare the static pods", cluster=recipes.Cluster(CONFIG), **recipe)
        return code, *output.partition("would be lost:")[::2]

    code, changes, _ = compare(with_no_edit(OLD, NEW))
    assert (code, "- etcd command: --experimental-initial-corrupt-check=true" in changes) == (0, True), changes
    for before, after, _, seen in EDITS.values():
        code, _, lost = compare({"kube-apiserver": written_by(OLD)["kube-apiserver"].replace(before, after)})
        assert (code, seen in lost) == (1, True), lost

    edited = written_by(OLD) | {
        "etcd": written_by(OLD)["etcd"].replace("    - etcd\n", "    - etcd\n    - --quota=1\n")
    }
    assert compare(edited, discards_edits=True)[::2] == (0, " etcd command: --quota=1.\n")
    host.write("/it's here/etcd+json.yaml", "[{op: add, path: /spec/containers/0/command/-, value: --quota=1}]")
    assert compare({}, options=Kubeadm(patches="/it's here"))[::2] == (0, "")


def test_a_worker_pulls_what_it_lacks_and_names_what_the_registry_lacks(lab, host):
    configuration = {"apiVersion": CONFIG["apiVersion"], "imageRepository": registry.address(lab.folder.load())}
    lacking = configuration | {"dns": {"imageTag": f"v0-{'0' * 120}"}}

    def fetch(configuration, **more):
        return run_step(host, "fetch the images", cluster=recipes.Cluster(configuration, ["coredns"]), **more)

    code, output = fetch(lacking)
    assert (code, f"Pulled {lab.registry}/pause:3.10.1." in output, "not found" in output) == (1, True, True), output
    assert f"Cannot pull {lab.registry}/coredns:v0-{'0' * 120}.\n" in output
    assert "kube-" not in host.sh("ctr -n k8s.io images ls -q")
    code, output = fetch(configuration)
    assert (code, f"The host has {lab.registry}/pause:3.10.1." in output) == (0, True), output

    code, output = fetch(
        lacking, before="curl() { return 127; }\n", options=Kubeadm(ignore_preflight_errors=("ImagePull",))
    )
    assert (code, f"Cannot pull {lab.registry}/coredns:v0-" in output) == (0, True), output


def test_a_host_names_what_a_later_kubernetes_would_refuse(host):
    def unmet(version):
        return run_step(host, "check what the new version needs", recipes.Job("u", "mark", 1, "c1", version, 60))[1]

    host.write("/var/lib/kubelet/kubeadm-flags.env", 'KUBELET_KUBEADM_ARGS=""\n')
    assert ["has no flags" in unmet(version) for version in (NEW, "v1.35.0", "v1.35.1")] == [False, True, False]
    assert ("refuses cgroup v1" in unmet("v1.35.1")) == (host.sh("stat -fc %T /sys/fs/cgroup") != "cgroup2fs")
    assert "needs containerd 2" not in unmet("v1.38.0")
    host.write("/usr/local/bin/containerd", "#!/bin/sh\necho containerd containerd.io 1.7.24\n", 0o755)
    assert "needs containerd 2" in unmet("v1.38.0")
