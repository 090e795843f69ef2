"""The scripts that examine and wipe a host, on a throw-away root."""

import os
import stat
import subprocess
import time

import msgspec
import pytest

from hostward.agent.examination.volumes import Volume, VolumeNotes
from hostward.agent.record import Created, WatchedFolder
from hostward.api.host_facts import Findings
from hostward.bootstrap import examination, tasks
from hostward.wire.examination import (
    ETCD_MEMBER,
    ETCD_SNAPSHOTS,
    PROVISIONER_FOLDERS,
    SHARED_FOLDERS,
    SYSTEM_PATHS,
    VOLUME_NOTES,
    is_system_path,
)
from tests.support.chroot_sandbox import ChrootSandbox

pytestmark = pytest.mark.integration

ACCOUNTS = "root:x:0:0::/root:/bin/sh\ndana:x:70001:70001::/home/dana:/bin/sh\nerin:x:70002:70002::/home/erin:/bin/sh\n"


@pytest.fixture
def root(tmp_path):
    root = ChrootSandbox(tmp_path)
    root.write({"/var/lib/.keep": ""})
    root.program("findmnt", "echo /")
    mounts(root)
    return root


def mounts(root, *rows):
    """Play a mount table. A row has the device's number, the mounted folder, the mount point and the type."""
    rows = (("8:1", "/", "/", "ext4"), *rows)
    lines = (f"1 0 {device} {shown} {point} rw - {kind} none rw\n" for device, shown, point, kind in rows)
    root.write({"/proc/self/mountinfo": "".join(lines)})


def install(root, claim="c1", team="shop", may_run_etcd=True):
    code, output = root.run(examination.note_start(examination.Claim(claim, team), may_run_etcd=may_run_etcd))
    assert (code, output) == (0, "")


def left(root, *paths):
    return [path for path in paths if root.path(path).exists()]


def soon():
    return time.time() + 1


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
    mounts(root, ("8:17", "/", "/data/disk", "ext4"))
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


def test_only_a_known_local_file_system_is_wiped(root):
    kinds = ("autofs", "beegfs", "fuse", "gfs2", "nfs4", "xfs")
    mounts(root, *((f"0:{number}", "/", f"/mnt/a\\040{kind}", kind) for number, kind in enumerate(kinds)))
    files = [f"/mnt/a {kind}/app/rows" for kind in kinds]
    root.write(dict.fromkeys(files, "x"))
    note(root, *map(os.path.dirname, files))
    run(root, examination.wipe_volumes())
    assert left(root, *files) == files[:-1]
    unknown = tuple(f"/mnt/a {kind}/app" for kind in kinds[1:4])
    assert examine(root).volumes == ("/mnt/a autofs/app (its automount is not mounted)", *unknown)


def test_a_link_that_came_later_or_another_name_for_the_system_leads_no_wipe(root):
    files = ["/srv/owners/file", "/mnt/pool/@/etc/ssl/key", "/mnt/other/runtime/image"]
    root.write(dict.fromkeys(files, "x") | {"/data/.keep": ""})
    pool = [("8:1", "/@", "/", "btrfs"), ("8:1", "/", "/mnt/pool", "btrfs")]
    mounts(root, *pool, ("8:2", "/", "/mnt/other", "xfs"), ("8:2", "/runtime", "/var/lib/containerd", "xfs"))
    note(root, "/data/app", "/mnt/pool/@/etc/ssl", "/mnt/other")
    root.path("/data/app").symlink_to("/srv/owners")
    root.path("/var/lib/rook").symlink_to("/srv/owners")
    run(root, examination.wipe_volumes())
    assert left(root, *files) == files
    assert "/data/app (a link leads from there to /srv/owners)" in examine(root).volumes


def test_files_from_before_the_install_are_no_data_and_a_pool_never_deletes_them(root):
    older = ["/var/backups/old", "/data/old", "/data/folder/changed", "/single"]
    root.write(dict.fromkeys(older, "x"))
    install(root)
    newer = ["/data/new", "/data/folder/-new\nline", "/data/made/new", "/opt/local-path-provisioner/pvc/rows"]
    root.write(dict.fromkeys([*newer, "/data/folder/changed"], "y"))  # before the agent has made its note
    os.utime(root.path("/data/new"), (1, 1))  # as tar does
    note(root, "/var/backups", "/data", "/single", since=soon())
    assert examine(root).volumes == ("/data", "/opt/local-path-provisioner")

    run(root, examination.wipe_volumes(team="shop"))
    assert left(root, *older, *newer, "/data/made") == older
    assert examine(root).volumes == ("/data",)  # the changed file may hold what the team wrote
    run(root, examination.wipe_volumes())
    assert left(root, *older) == ["/var/backups/old", "/single"]


@pytest.mark.parametrize(("team", "stays"), [("shop", False), ("other", True)])
def test_data_of_an_earlier_claim_still_counts_and_only_its_own_teams_pool_wipes_it(root, team, stays):
    install(root)
    root.write({"/data/rows": "x"})
    note(root, "/data", since=soon())
    run(root, examination.examine(claim_id="c1"))
    assert VolumeNotes(root.path(VOLUME_NOTES)).claim() == "c1"
    install(root, "c2", team)
    assert examine(root).volumes == ("/data",)
    run(root, examination.wipe_volumes(team=team))
    assert root.path("/data/rows").exists() == stays


def test_a_pool_deletes_nothing_if_the_start_is_unknown_or_a_file_was_dated_ahead(root):
    root.write({"/data/ahead": "x"})
    note(root, "/data")
    assert "cannot tell" in run(root, examination.wipe_volumes(team="shop"))

    # The clock is set back before the install: the file is then newer than all that the install makes.
    root.program("timeout", f'touch -d @1000 {VOLUME_NOTES}/start {VOLUME_NOTES}/team; shift; exec "$@"')
    install(root)
    root.write({"/data/new": "x"})
    run(root, examination.wipe_volumes(team="shop"))
    assert left(root, "/data/ahead", "/data/new") == ["/data/ahead"]


def test_every_file_counts_if_the_clock_was_set_back_since_the_install(root):
    install(root)
    os.utime(root.path(f"{VOLUME_NOTES}/start"), (time.time() + 3600,) * 2)
    root.write({"/data/rows": "x"})
    note(root, "/data", since=time.time() + 7200)
    assert examine(root).volumes == ("/data",)


def test_paths_are_folded_into_their_parents_and_those_left_out_are_counted(root):
    many = [f"/srv/{number:02}" for number in range(20)]
    paths = ["/data", "/data/a/b", "/srv", *many]
    root.write({f"{path}/rows": "x" for path in paths})
    note(root, *paths)
    found = examine(root)
    assert found == Findings(volumes=("/data", "/srv", *many[:18]), more_volumes=2)
    assert found.listed_volumes[-1] == "and 2 more"


def test_the_agent_and_the_scripts_agree_on_which_paths_are_the_systems(root):
    """The only difference is etcd's data, which the scripts examine although no pod's mount of it is noted."""
    bases = [pattern.replace("*", "/x" if pattern.startswith("*") else "x") for pattern in SYSTEM_PATHS]
    bases += [*PROVISIONER_FOLDERS, *SHARED_FOLDERS, ETCD_MEMBER, ETCD_SNAPSHOTS, "/data"]
    paths = sorted({base + end for base in bases for end in ("", "-2", "/a b/.c", "/[*]")})
    root.write({"/paths": "".join(f"{path}\n" for path in paths)})
    loop = 'while IFS= read -r each; do ! is_system_path "$each" || printf "%s\\n" "$each"; done </paths'
    code, output = root.run(examination._script("volumes.sh") + loop)
    expected = [path for path in paths if is_system_path(path) and path not in (ETCD_MEMBER, ETCD_SNAPSHOTS)]
    assert (code, output.splitlines()) == (0, expected)


def run_containerd(root, **digests):
    """Stand in for a containerd with these images. Its other commands are written to /commands."""
    if not root.path("/run/containerd/containerd.sock").exists():
        root.socket("/run/containerd/containerd.sock")
    root.write({"/images": "REF TYPE DIGEST\n" + "".join(f"{name} type {each}\n" for name, each in digests.items())})
    root.program("ctr", 'shift 9; if [ "$1" = ls ]; then cat /images; else echo "$*" >>/commands; fi')


def test_only_images_newer_than_the_first_attempt_are_removed_and_a_moved_tag_is_put_back(root):
    run_containerd(root, own="1", latest="2", by_id="2")
    assert root.run(examination.note_images()) == (0, "")
    run_containerd(root, own="1", latest="3", by_id="2", private="4")
    assert root.run(examination.note_images()) == (0, "")

    root.write({"/etc/kubernetes/kubelet.conf": "key"})
    run(root, examination.remove_images())
    assert left(root, "/commands") == []
    root.path("/etc/kubernetes/kubelet.conf").unlink()
    run(root, examination.remove_images())
    assert root.path("/commands").read_text() == "tag --force by_id latest\nrm --sync private\n"


@pytest.mark.parametrize("had_store", [False, True])
def test_a_runtime_that_starts_after_the_install_loses_its_images_only_if_it_had_none(root, had_store):
    root.path("/run/containerd/containerd.sock").unlink()
    root.write({"/var/lib/containerd/meta.db": ""} if had_store else {})
    assert root.run(examination.note_images())[0] == 0
    run_containerd(root, imported="1")
    run(root, examination.remove_images())
    assert root.path("/commands").exists() != had_store


def test_a_clean_up_fails_while_the_hosts_own_runtime_does_not_answer(root):
    run_containerd(root)
    root.run(examination.note_images())
    root.program("ctr", "exit 1")
    assert root.run(examination.remove_images().run.script)[0] == 1
    run_containerd(root, private="1")
    run(root, examination.remove_images())
    assert root.path("/commands").read_text() == "rm --sync private\n"


BLOB = "io.containerd.content.v1.content/blobs/sha256/1"


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({f"/var/lib/containerd/{BLOB}": "x"}, 1),
        ({f"/data/store/{BLOB}": "x", "/etc/containerd/config.toml": "root = '/data/store'\n"}, 1),
        ({"/var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db": "x"}, 0),
    ],
)
def test_a_stopped_containerd_that_came_after_the_install_fails_the_clean_up_if_it_has_images(root, files, code):
    root.path("/run/containerd/containerd.sock").unlink()
    assert root.run(examination.note_images()) == (0, "")
    root.write(files)
    assert root.run(examination.remove_images().run.script)[0] == code
    if code == 0:
        examine(root)  # the clean-up goes on to its end
    run_containerd(root, private="1")
    run(root, examination.remove_images())
    assert root.path("/commands").exists() == bool(code)


@pytest.mark.parametrize(("tag_digest", "restored"), [("B", ""), ("newer", "tag --force sha256:id app\n")])
def test_an_imported_image_stays_when_a_pull_moves_it_to_the_registrys_manifest(root, tag_digest, restored):
    run_containerd(root, **{"app": "A", "sha256:id": "A"})
    root.run(examination.note_images())
    run_containerd(root, **{"app": tag_digest, "app@B": "B", "sha256:id": "B", "sha256:private": "C"})
    run(root, examination.remove_images())
    assert root.path("/commands").read_text() == f"{restored}rm --sync sha256:private\n"


FLAGS, INSTANCE = "/var/lib/kubelet/kubeadm-flags.env", "/var/lib/kubelet/instance-config.yaml"
K3S_CRICTL = "/var/lib/rancher/k3s/agent/etc/crictl.yaml"


def configure_and_remove_node(root, files):
    """Run a clean-up's first step on a node with these files, and then remove them as its next step would."""
    root.write(files)
    run(root, tasks.clean_up().steps[0])
    root.write(dict.fromkeys(files))


@pytest.mark.parametrize("answers", [False, True])
@pytest.mark.parametrize(
    ("distribution", "socket", "files", "is_kept"),
    [
        ("kubeadm", "/run/crio/crio.sock", {}, False),  # no node has started
        ("kubeadm", "/run/crio/crio.sock", {"/etc/kubernetes/kubelet.conf": "key"}, True),
        ("kubeadm", "", {FLAGS: 'ARGS="--container-runtime-endpoint=unix:///var/run/cri-dockerd.sock --v=1"'}, True),
        ("kubeadm", "", {INSTANCE: 'containerRuntimeEndpoint: "unix:///var/run/crio/crio.sock"'}, True),
        ("k3s", "", {K3S_CRICTL: "runtime-endpoint: unix:///run/k3s/containerd/containerd.sock"}, False),
        ("k3s", "", {K3S_CRICTL: "runtime-endpoint: unix:///run/k3s/cri-dockerd/cri-dockerd.sock"}, True),
        ("rke2", "", {}, False),
    ],
)
def test_a_containerd_that_the_node_does_not_use_is_left_alone(root, answers, distribution, socket, files, is_kept):
    run_containerd(root)
    if socket:
        root.socket(socket)
    assert root.run(examination.note_images(distribution)) == (0, "")
    run_containerd(root, owners="1")
    if not answers:
        root.program("ctr", "exit 1")
    configure_and_remove_node(root, files)
    for is_wipe in (False, True):
        run(root, examination.remove_images(is_wipe=is_wipe))
        assert bool(examine(root).images) == is_kept
    assert left(root, "/commands") == []


CONTAINERD, CRIO = "/run/containerd/containerd.sock", "/run/crio/crio.sock"
BLOBS, RECORD = "/var/lib/containerd/io.containerd.content.v1.content/blobs/sha256", "/var/lib/hostward/record"
NEW_NAMES, OLD_NAMES = ["new:1", "new@sha256:B", "sha256:new"], ["old@sha256:A", "sha256:old"]


def run_node_with_no_image_list(root, *, was_installed):
    """Give a node that no install of this release made an imported image, an older pulled one and a newer one."""
    entry = WatchedFolder("/etc/kubernetes", (), False) if was_installed else Created("/usr/local/bin/kubelet")
    root.write({f"{RECORD}/entries.jsonl": msgspec.json.encode(entry).decode(), "/etc/kubernetes/kubelet.conf": "key"})
    for path, age in {f"{BLOBS}/old": 200, f"{RECORD}/name.json": 100, f"{BLOBS}/new": 50, f"{BLOBS}/own": 50}.items():
        root.write({path: "x"})
        os.utime(root.path(path), (time.time() - age,) * 2)
    digests = dict.fromkeys(OLD_NAMES, "A") | dict.fromkeys(NEW_NAMES, "B") | {"own:1": "C", "sha256:own": "C"}
    run_containerd(root, **digests)


def clean_images(root, claim="c1", *, is_wipe=False, **history):
    """Run a clean-up's steps that concern images. Give the removed images, and the reported runtimes."""
    history = examination.NodeHistory(**history)
    assert root.run(examination.note_runtime(claim, history)) == (0, "")
    root.write({"/commands": ""})
    root.path("/etc/kubernetes/kubelet.conf").unlink(missing_ok=True)
    run(root, examination.remove_images(claim, history, is_wipe=is_wipe))
    return sorted(root.path("/commands").read_text().split()[2:]), examine(root).images


@pytest.mark.parametrize("is_wipe", [False, True])
def test_a_node_of_the_earlier_release_loses_the_images_that_were_pulled_since_its_install(root, is_wipe):
    run_node_with_no_image_list(root, was_installed=True)
    assert clean_images(root, is_wipe=is_wipe) == (NEW_NAMES, ())
    assert left(root, VOLUME_NOTES) == []


@pytest.mark.parametrize("missing", [f"{BLOBS}/old", f"{RECORD}/name.json"])
def test_no_image_is_removed_by_a_date_that_cannot_be_read(root, missing):
    run_node_with_no_image_list(root, was_installed=True)
    root.path(missing).unlink()
    assert clean_images(root) == ([], (CONTAINERD,))


def test_the_pulled_images_of_an_adopted_node_keep_the_host_until_a_wipe(root):
    run_node_with_no_image_list(root, was_installed=False)
    root.path("/etc/kubernetes/kubelet.conf").unlink()  # someone has reset the node by hand
    assert clean_images(root, distribution="kubeadm") == ([], (CONTAINERD,))
    assert clean_images(root) == ([], (CONTAINERD,))
    assert clean_images(root, is_wipe=True) == (sorted(NEW_NAMES + OLD_NAMES), ())


@pytest.mark.parametrize("socket", [CONTAINERD, CRIO])
def test_images_that_were_left_still_count_after_the_team_has_run_another_distribution(root, socket):
    run_node_with_no_image_list(root, was_installed=False)
    assert root.run(examination.note_images("k3s", claim_id="c2")) == (0, "")
    assert clean_images(root, "c2", images_left=[socket]) == ([], (socket,))


def test_after_a_release_the_next_install_lists_the_images_anew(root):
    root.socket(CRIO)
    run_containerd(root)
    root.run(examination.note_images(claim_id="c1"))
    assert clean_images(root, distribution="kubeadm") == ([], (CRIO,))
    assert clean_images(root, "only-in-a-pool") == ([], ())

    root.path(CRIO).unlink()
    run_containerd(root, owners="1")
    root.run(examination.note_images(claim_id="c2"))
    run_containerd(root, owners="1", private="2")
    assert clean_images(root, "c2", distribution="kubeadm") == (["private"], ())


MEMBER, SNAPSHOT = "/var/lib/etcd/member/snap/db", "/var/lib/hostward-upgrade/etcd-1.db"


def test_etcds_data_and_snapshots_are_found_and_wiped(root):
    install(root)
    root.write({MEMBER: "x", SNAPSHOT: "x"})
    assert examine(root).volumes == ("/var/lib/etcd/member", "/var/lib/hostward-upgrade")
    run(root, examination.wipe_volumes())
    assert (left(root, "/var/lib/etcd/member", SNAPSHOT), examine(root)) == ([], Findings())


def test_an_etcd_on_a_worker_is_the_owners_whenever_it_came(root):
    install(root, may_run_etcd=False)
    root.write({MEMBER: "/registry/secrets"})
    run(root, examination.wipe_volumes(team="shop"))
    assert (left(root, MEMBER), examine(root)) == ([MEMBER], Findings())


def test_an_etcd_that_may_be_the_owners_goes_only_once_it_was_named(root):
    root.write({MEMBER: "/registry/secrets"})
    install(root)
    run(root, examination.wipe_volumes())
    assert (left(root, MEMBER), examine(root)) == ([MEMBER], Findings())

    run(root, examination.wipe_volumes())  # now nothing says whether it was there before
    named = examine(root)
    assert (left(root, MEMBER), named.volumes) == ([MEMBER], ("/var/lib/etcd/member",))
    run(root, examination.wipe_volumes(named=named))
    assert left(root, MEMBER) == []


@pytest.fixture
def disk(root, tmp_path):
    """A loop device with an empty file system, which the throw-away root has as /dev/disk1."""
    subprocess.run(["mkfs.ext4", "-q", tmp_path / "image", "4M"], check=True, capture_output=True)
    found = subprocess.run(["losetup", "--find", "--show", tmp_path / "image"], capture_output=True, text=True)
    if found.returncode:
        pytest.skip("it needs a loop device")
    device = found.stdout.strip()
    try:
        os.mknod(root.path("/dev/disk1"), 0o600 | stat.S_IFBLK, os.stat(device).st_rdev)
        yield
    finally:
        subprocess.run(["losetup", "--detach", device], check=True)


def with_real_mounts(root, script):
    root.write({"/inner": script})
    code, output = root.run("unshare --pid --fork --mount-proc sh -e /inner")
    assert code == 0, output
    return output


@pytest.mark.parametrize(
    ("point", "noted", "folder"),
    [
        ("/var/lib/rancher/k3s/storage", [], "/var/lib/rancher/k3s/storage"),
        ("/var/openebs", [], "/var/openebs/local"),
        ("/data/d1", ["/data"], "/data/d1"),
        ("/mnt/a disk", ["/mnt/a disk/rows"], "/mnt/a disk/rows"),
    ],
)
def test_a_disk_that_the_clean_up_unmounts_is_examined_and_wiped(root, disk, point, noted, folder):
    mount = f"mkdir -p '{point}'; mount /dev/disk1 '{point}'; mkdir -p '{folder}'\n"
    with_real_mounts(root, f"{mount}: >'{folder}/owners'")
    install(root)
    note(root, *noted, since=soon())
    root.write({"/note-disks": examination.note_disks().run.script})
    with_real_mounts(root, f"{mount}: >'{folder}/rows'; sh /note-disks")

    def run_unmounted(step):
        root.write({"/step": step.run.script})
        return with_real_mounts(root, "sh /step")

    assert examination.findings_in(run_unmounted(examination.examine())).volumes == (folder,)
    run_unmounted(examination.wipe_volumes(team="shop"))
    assert with_real_mounts(root, f"{mount}ls '{folder}' | grep -v lost").split() == ["owners"]
    run_unmounted(examination.wipe_volumes())
    assert (run_unmounted(examination.examine()), left(root, VOLUME_NOTES)) == ("", [])
