"""`disk_setup` and `fs_setup` with the real tools, on image files. A further file stands in for each partition."""

import json

import pytest

from tests.support.cloud_steps import AppliedCloudConfig

pytestmark = pytest.mark.extended

DISK = "/var/tmp/disks/sd"
LINUX, SWAP = "0FC63DAF-8483-4772-8E79-3D69D8477DE4", "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F"
EXT4 = "mkfs.ext4 -q -L {} {}".format
TWO = "printf 'label: gpt\\nsize=8M,type={}\\n,\\n' | sfdisk -q sd; truncate -s 8M sd1 sd2".format
BIOS_BOOT = "21686148-6449-6E6F-744E-656564454649"


@pytest.fixture
def host(lab):
    return lab.host("host-2")


def prepare(host, commands):
    host.sh(f"rm -rf /var/tmp/disks; mkdir /var/tmp/disks; cd /var/tmp/disks; truncate -s 40M sd; {commands}")
    return sums(host)


def sums(host):
    return dict(line.split()[::-1] for line in host.sh("cd /var/tmp/disks; md5sum *").splitlines())


def table(host):
    found = json.loads(host.sh(f"sfdisk --json {DISK}"))["partitiontable"]
    return found["label"], [(round(part["size"] / 2048), part["type"]) for part in found["partitions"]]


@pytest.mark.parametrize(
    ("there", "options", "result"),
    [
        ("", {"layout": True}, ("dos", [(39, "83")])),
        ("", {"layout": [25, [50, 82], 25]}, ("dos", [(10, "83"), (20, "82"), (9, "83")])),
        ("", {"table_type": "GPT", "layout": [[25, 8200], [75, LINUX]]}, ("gpt", [(10, SWAP), (28, LINUX)])),
        ("echo label: gpt | sfdisk -q sd", {"layout": True}, ("dos", [(39, "83")])),
        (EXT4("old", "sd"), {"table_type": "gpt", "layout": True, "overwrite": True}, ("gpt", [(38, LINUX)])),
        (TWO("L"), {"layout": [100], "overwrite": True}, ("dos", [(39, "83")])),
    ],
)
def test_partitions_an_empty_disk_or_one_that_may_be_overwritten_once(host, there, options, result):
    prepare(host, there)
    applied = AppliedCloudConfig(host, disk_setup={DISK: options})
    assert applied.code == 0, applied.output
    assert table(host) == result
    assert "ext4" not in host.sh(f"wipefs {DISK}")
    made = sums(host)
    assert "has such partitions already" in AppliedCloudConfig(host, disk_setup={DISK: options}).output
    assert sums(host) == made


@pytest.mark.parametrize(
    ("there", "held"), [(EXT4("old", "sd"), "ext4"), ("mkswap sd", "swap"), (TWO("L"), "partitions")]
)
def test_leaves_a_disk_that_holds_anything(host, there, held):
    before = prepare(host, there)
    applied = AppliedCloudConfig(host, disk_setup={DISK: {"layout": [20, 20, 60]}})
    assert (applied.code, sums(host)) == (0, before)
    assert f"holds {held}, and is left as it is" in applied.output


def test_removes_a_table_when_told_to_and_names_a_missing_disk(host):
    prepare(host, TWO("L"))
    assert AppliedCloudConfig(host, disk_setup={DISK: {"layout": "remove"}}).code == 0
    assert host.sh(f"wipefs {DISK}") == ""
    missing = AppliedCloudConfig(host, disk_setup={f"{DISK}x": {"layout": True}})
    assert (missing.code, missing.output) == (1, f"This host has no disk {DISK}x.\n")


def formatted(host, **options):
    return AppliedCloudConfig(host, fs_setup=[{"device": DISK, "filesystem": "ext4", "label": "it's $new"} | options])


@pytest.mark.parametrize(
    ("there", "options", "changed"),
    [
        ("", {"extra_opts": ["-E", "lazy_itable_init=1"]}, "sd"),
        ("", {"filesystem": "swap", "partition": "none"}, "sd"),
        (TWO("L"), {"partition": 2}, "sd2"),
        (TWO(BIOS_BOOT), {}, "sd2"),
        (f"{TWO('L')}; {EXT4('old', 'sd1')}", {"partition": "auto"}, "sd2"),
        (f"{TWO('L')}; mkswap sd1", {"replace_fs": "swap"}, "sd1"),
        (f"{TWO('L')}; {EXT4('old', 'sd1')}", {"partition": 1, "overwrite": True}, "sd1"),
        (TWO("L"), {"partition": "none", "overwrite": True}, "sd"),
        ("mkswap sd", {"overwrite": True}, "sd"),
    ],
)
def test_formats_the_one_place_that_is_free_or_may_be_overwritten(host, there, options, changed):
    before = prepare(host, there)
    applied = formatted(host, **options)
    assert applied.code == 0, applied.output
    after = sums(host)
    assert [name for name in after if after[name] != before[name]] == [changed]
    found = host.sh(f"wipefs --noheadings --output TYPE,LABEL /var/tmp/disks/{changed}")
    assert found.split(maxsplit=1) == [options.get("filesystem", "ext4"), "it's $new"]
    assert formatted(host, **options | {"overwrite": False}).code == 0
    assert sums(host) == after


@pytest.mark.parametrize(
    ("there", "options", "code", "said"),
    [
        (EXT4("old", "sd"), {"overwrite": True}, 0, "holds such a file system already"),
        (EXT4("old", "sd"), {"partition": "auto"}, 1, "holds other data (ext4)"),
        ("mkswap sd", {"partition": "none", "replace_fs": "ntfs"}, 1, "holds other data (swap)"),
        (TWO("L"), {"partition": "none"}, 1, "holds other data (partitions)"),
        (f"{TWO('L')}; mkswap sd1", {"partition": 1}, 1, "sd1 holds other data (swap)"),
        (f"{TWO('L')}; mkswap sd1; mkswap sd2", {"overwrite": True}, 1, "has no empty partition"),
        (TWO("L"), {"partition": 3}, 1, "has no partition 3"),
        ("mkswap sd", {"filesystem": "nosuchfs", "overwrite": True}, 1, "no mkfs.nosuchfs"),
    ],
)
def test_formats_over_nothing_else(host, there, options, code, said):
    before = prepare(host, there)
    applied = formatted(host, **options)
    assert (applied.code, sums(host)) == (code, before)
    assert said in applied.output
