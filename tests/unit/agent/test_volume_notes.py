"""Which of a container's mounts count as a team's volumes, and that none is missed."""

import asyncio
import json

import pytest

from hostward.agent.examination import findings
from hostward.agent.examination.containers import ContainerWatcher
from hostward.agent.examination.volumes import Volume, VolumeNotes, volumes_of
from hostward.agent.mounts import parse_mounts
from hostward.base.supervise import running
from tests.support.waiting import eventually

POD = "/var/lib/kubelet/pods/0a1b2c3d-0000-4000-8000-0123456789ab"
LOCAL = f"{POD}/volumes/kubernetes.io~local-volume"
MOUNTS = parse_mounts(
    f"""\
1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw
2 1 8:17 / /mnt/a\\040disk rw - xfs /dev/sdb1 rw
3 1 0:50 / /mnt/filer rw - nfs4 filer:/export rw
4 1 8:1 /srv/local {LOCAL}/folder rw - ext4 /dev/sda1 rw
5 1 8:17 /one {LOCAL}/on-disk rw - xfs /dev/sdb1 rw
6 1 8:32 / {LOCAL}/device rw - ext4 /dev/sdc rw
7 1 8:1 {POD}/volumes/kubernetes.io~empty-dir/own/part {POD}/volume-subpaths/own/app/0 rw - ext4 /dev/sda1 rw
8 1 8:1 /data/part {POD}/volume-subpaths/data/app/1 rw - ext4 /dev/sda1 rw
9 1 252:0 / /var/lib/kubelet/plugins/kubernetes.io/csi/rbd/x/globalmount rw - ext4 /dev/rbd0 rw
10 1 252:0 / {POD}/volumes/kubernetes.io~csi/remote/mount rw - ext4 /dev/rbd0 rw
11 1 0:30 /@/etc /etc rw - btrfs /dev/sdd rw
12 1 0:30 / /mnt/pool rw - btrfs /dev/sdd rw
13 1 0:30 /@/etc/ssl {POD}/volume-subpaths/etc/app/2 rw - btrfs /dev/sdd rw
14 1 8:64 / /var/lib/rancher/k3s/storage rw - ext4 /dev/sde rw
""".encode()
)


def config(source, access="rw"):
    mounts = [{"source": "proc", "type": "proc"}, {"source": source, "options": ["rbind", "rprivate", access]}]
    return json.dumps({"mounts": mounts, "annotations": {"io.kubernetes.cri.container-type": "container"}}).encode()


@pytest.mark.parametrize(
    ("source", "volume"),
    [
        ("/opt/local-path-provisioner/", Volume("/opt/local-path-provisioner")),
        ("/var/lib/mysql", Volume("/var/lib/mysql")),
        ("/mnt/a disk/rows", Volume("/mnt/a disk/rows", "/mnt/a disk")),
        (f"{LOCAL}/folder", Volume("/srv/local")),
        (f"{LOCAL}/on-disk", Volume("/mnt/a disk/one", "/mnt/a disk")),
        (f"{LOCAL}/device", Volume("/dev/sdc", f"{LOCAL}/device")),
        (f"{POD}/volume-subpaths/data/app/1", Volume("/data/part")),
        (
            "/var/lib/rancher/k3s/storage/pvc",
            Volume("/var/lib/rancher/k3s/storage/pvc", "/var/lib/rancher/k3s/storage"),
        ),
    ],
)
def test_a_path_that_a_pod_can_write_to_is_a_volume(source, volume):
    assert list(volumes_of(config(source), MOUNTS)) == [volume]
    assert list(volumes_of(config(source, "ro"), MOUNTS)) == []


@pytest.mark.parametrize(
    "source",
    [
        *("/", "/etc", "//etc/cni/net.d", "/data/../etc", "/var/log", "/run/xtables.lock", "/opt/cni/bin"),
        *("/var/lib/etcd", "/var/lib/calico", "/var/lib/kubelet", "/root/.ssh", "/mnt/filer/rows"),
        *(f"{POD}/etc-hosts", f"{POD}/volumes/kubernetes.io~empty-dir/own", f"{POD}/volume-subpaths/own/app/0"),
        *(f"{POD}/volumes/kubernetes.io~csi/remote/mount", "/big/io.containerd.grpc.v1.cri/sandboxes/1/hostname"),
        f"{POD}/volume-subpaths/etc/app/2",
    ],
)
def test_the_systems_paths_remote_storage_and_what_goes_with_the_pod_are_none(source):
    assert list(volumes_of(config(source), MOUNTS)) == []


def test_a_path_is_noted_without_its_links(tmp_path):
    (tmp_path / "link").symlink_to("real")
    (tmp_path / "system").symlink_to("/etc")
    assert list(volumes_of(config(f"{tmp_path}/link/rows"), MOUNTS)) == [Volume(f"{tmp_path}/real/rows")]
    assert list(volumes_of(config(f"{tmp_path}/system"), MOUNTS)) == []


def test_the_report_folds_paths_into_their_parents_and_counts_those_it_leaves_out(tmp_path):
    notes, many = VolumeNotes(tmp_path), [f"/srv/{number:02}" for number in range(25)]
    for path in ("/data", "/data/a/b", "/srv", *many):
        notes.add(Volume(path), 0)
    (tmp_path / "claim").write_text("c1\n")
    found = findings.gather(notes)
    assert (list(found.volumes), found.more_volumes, found.claim) == (["/data", "/srv", *many[:18]], 7, "c1")


async def test_containers_are_noted_from_the_first_and_also_if_their_file_comes_late(tmp_path):
    notes, folder = VolumeNotes(tmp_path / "notes"), tmp_path / "run/runtime/k8s.io"
    (tmp_path / "run").mkdir()
    watcher = ContainerWatcher(notes, {folder: "config.json"}, is_node=lambda: True)
    async with running(watcher.run()):
        for count, name in enumerate(("first", "second", "third"), 1):
            (folder / name).mkdir(parents=True)
            (folder / name / "config.json").write_bytes(config(f"/data/{name}")[:20])
            await asyncio.sleep(0)
            (folder / name / "config.json").write_bytes(config(f"/data/{name}"))
            await eventually(lambda count=count: len(notes.paths()) == count, timeout=20)
    assert notes.paths() == ["/data/first", "/data/second", "/data/third"]
