"""The scripts that examine and wipe a host, on a throw-away root."""

import time

import pytest

from hostward.agent.examination.volumes import Volume, VolumeNotes
from hostward.api.hosts import Findings
from hostward.bootstrap import examination
from hostward.wire.examination import VOLUME_NOTES
from tests.support.played_root import PlayedRoot

ACCOUNTS = "root:x:0:0::/root:/bin/sh\ndana:x:70001:70001::/home/dana:/bin/sh\nerin:x:70002:70002::/home/erin:/bin/sh\n"


@pytest.fixture
def root(tmp_path):
    root = PlayedRoot(tmp_path)
    root.write({"/var/lib/.keep": ""})
    root.program("findmnt", "echo /")
    root.program("mountpoint", "exit 1")
    return root


def note(root, *paths, disk="", since=0):
    for path in paths:
        VolumeNotes(root.path(VOLUME_NOTES)).add(Volume(path, disk), since)


def run(root, step):
    code, output = root.run(step.run.script)
    assert code == 0, output
    return output


def examine(root):
    return examination.findings_in(run(root, examination.examine()))


def test_an_ordinary_host_shows_nothing_and_keeps_no_notes(root):
    root.write({"/var/log/app/log": "x", "/etc/kubernetes/manifests/own": "x", "/srv/owners/file": "x"})
    root.path("/srv/empty/folder").mkdir(parents=True)
    root.socket("/srv/sockets/app.sock")
    root.write({"/proc/7/comm": "kubelet\n"})  # from a package, and never configured
    note(root, "/srv/empty", "/srv/sockets", "/srv/gone", "/var/log/app", "/")
    assert run(root, examination.examine(advice_if_node="advice")) == ""
    assert not root.path(VOLUME_NOTES).exists()


@pytest.mark.parametrize(
    ("files", "sign"),
    [
        ({"/var/lib/kubelet/pki/kubelet-client-1.pem": "key"}, "/var/lib/kubelet/pki/kubelet-client-1.pem"),
        ({"/var/lib/rancher/k3s/server/token": "key"}, "/var/lib/rancher/k3s/server/token"),
        ({"/proc/7/comm": "kubelet\n", "/proc/net/tcp": " 0: 00000000:280A 00000000:0000 0A 0\n"}, "a running kubelet"),
        ({"/proc/7/cgroup": "0::/kubepods.slice/pod\n"}, "running pods"),
    ],
)
def test_a_node_is_found_and_fails_the_step_if_it_had_to_be_gone(root, files, sign):
    root.write(files)
    assert examine(root) == Findings(node=(sign,))
    code, output = root.run(examination.examine(advice_if_node="Do this.").run.script)
    assert (code, output.endswith("Do this.\n")) == (1, True)


def test_volume_data_is_named_and_deleted_only_by_a_wipe(root):
    odd = "/srv/$(it's) *\nFound node: x"
    data = ["/opt/local-path-provisioner/pvc-1/rows", f"{odd}/.rows", "/data/one-file"]
    root.write(dict.fromkeys([*data, "/srv/owners/file", "/data/other"], "rows"))
    note(root, odd, "/data/one-file")
    named = ("/data/one-file", "/opt/local-path-provisioner", odd.replace("\n", "?"))
    assert [examine(root), examine(root)] == [Findings(volumes=named)] * 2

    run(root, examination.wipe_volumes())
    assert examine(root) == Findings()
    assert [path for path in data if root.path(path).is_file()] == []
    assert root.path("/srv/owners/file").exists()
    assert root.path("/data/other").exists()


def test_a_wipe_spares_the_system_shared_folders_homes_and_mounts(root):
    spared = ["/etc/own", "/var/log/own", "/opt/cni/bin/own", "/srv/new", "/home/dana/new", "/data/disk/rows"]
    root.write(dict.fromkeys(spared, "x") | {"/etc/passwd": ACCOUNTS})
    root.path("/link").symlink_to("/etc")
    root.program("findmnt", "echo /; echo /data/disk")
    note(root, "/", "/etc", "/var/log", "/opt/cni/bin", "/link", "/srv", "/home/dana", "/data")
    run(root, examination.wipe_volumes())
    assert [path for path in spared if not root.path(path).is_file()] == []
    assert examine(root) == Findings(volumes=("/data", "/home/dana", "/srv"))


def test_in_a_shared_folder_only_files_newer_than_the_pod_count(root):
    root.write({"/srv/owners": "x"})
    note(root, "/srv", since=time.time() + 60)
    assert examine(root) == Findings()


def test_nothing_is_wiped_under_a_node(root):
    root.write({"/etc/kubernetes/kubelet.conf": "key", "/data/rows": "x"})
    note(root, "/data")
    run(root, examination.wipe_volumes())
    assert examine(root).volumes == ("/data",)


def test_what_cannot_be_looked_at_is_never_taken_for_empty(root):
    note(root, "/mnt/disk/volume", disk="/mnt/disk")
    root.write({f"{VOLUME_NOTES}/cut.note": ""})
    run(root, examination.wipe_volumes())
    assert examine(root).volumes == (
        "/mnt/disk/volume (its disk is not mounted)",
        f"the path in the damaged file {VOLUME_NOTES}/cut.note",
    )


def test_accounts_that_no_record_would_remove_are_found(root):
    keys = {f"/etc/ssh/hostward-keys/{login}": "key" for login in ("dana", "erin")}
    root.write(keys | {"/etc/passwd": ACCOUNTS, "/var/lib/hostward-access/70002.json": "{}"})
    root.write({f"/var/lib/hostward-cloud-config/user-{login}/new-file": "" for login in ("root", "removed")})
    assert examine(root) == Findings(accounts=("dana", "root"))


@pytest.mark.parametrize("key", ["/etc/kubernetes/kubelet.conf", "/var/lib/rancher/rke2/agent/client-kubelet.key"])
def test_a_wipe_removes_whichever_node_there_is_and_on_a_host_with_none_nothing(root, key):
    root.write({"/etc/kubernetes/own": "x"})
    run(root, examination.wipe_any_node())
    assert root.path("/etc/kubernetes/own").is_file()
    root.write({key: "key"})
    run(root, examination.wipe_any_node())
    assert examine(root) == Findings()
