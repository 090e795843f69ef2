"""Compiles the `disk_setup` module, which writes partition tables. A clean-up never undoes those."""

import re
from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.devices import split_device
from hostward.bootstrap.cloud_config.fields import Fields
from hostward.bootstrap.cloud_config.host_scripts import script
from hostward.bootstrap.cloud_config.limits import MAX_SUBJECTS, check_count, refusal
from hostward.wire.link_pb2 import Run, Step

DEVICE = r"/[\w/.:@+=,#\\-]{1,255}"
DEVICE_MEANING = "the path of a disk, such as /dev/sdb"

_KEYS = ("table_type", "layout", "overwrite")
_MOST_PARTITIONS = {"mbr": 4, "gpt": 128}
_GUID = re.compile(r"[0-9A-F]{8}(-[0-9A-F]{4}){3}-[0-9A-F]{12}")
_GPT_TYPES = {
    "07": "EBD0A0A2-B9E5-4433-87C0-68B6B72699C7",
    "82": "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F",
    "83": "0FC63DAF-8483-4772-8E79-3D69D8477DE4",
    "8E": "E6D6D379-F507-44C2-A23C-238F2A3DF928",
    "EF": "C12A7328-F81F-11D2-BA4B-00A0C93EC93B",
    "FD": "A19D880F-05FC-4D3B-A006-743F0F84911E",
}


def compile_disks(document: Map) -> Iterator[Step]:
    disks, line = document["disk_setup"], document.lines["disk_setup"]
    if disks is None:
        return
    if not isinstance(disks, Map):
        raise refusal(line, "`disk_setup` must be a mapping from disks to their layouts.")
    check_count(len(disks), "disk_setup", line, MAX_SUBJECTS)
    for name, definition in disks.items():
        device, partition = split_device(name)
        if partition:
            raise refusal(disks.lines[name], f"a key of `disk_setup` names a partition. Name its disk, {device}.")
        if not re.fullmatch(DEVICE, device, re.ASCII):
            raise refusal(disks.lines[name], f"a key of `disk_setup` must be {DEVICE_MEANING}.")
        if not isinstance(definition, Map):
            raise refusal(disks.lines[name], "a disk in `disk_setup` must be a mapping, with keys such as layout.")
        yield from _disk(device, Fields(definition, _KEYS, "in a disk of disk_setup"))


def _disk(device: str, disk: Fields) -> Iterator[Step]:
    table = disk.word("table_type", "(?i)(mbr|gpt)?", "mbr or gpt").lower() or "mbr"
    layout, overwrite = disk.get("layout"), disk.flag("overwrite")
    if isinstance(layout, str) and layout.strip().lower() == "remove":
        yield _step(f"erase the partitions of {device}", script("disks", "partition", device=device))
        return
    if layout is None or layout is False or layout == []:
        return
    if layout is not True and not isinstance(layout, list):
        raise disk.refusal("layout", "must be true, false, remove or a list of percentages")
    shares = [100] if layout is True else layout
    parts = [_partition(disk, table, part) for part in shares]
    if len(parts) > _MOST_PARTITIONS[table]:
        raise disk.refusal("layout", f"has more than the {_MOST_PARTITIONS[table]} partitions that {table} can hold")
    if sum(share for share, _ in parts[:-1]) >= 100_00:
        raise disk.refusal("layout", "leaves no room for its last partition")
    linux = _type(table, "83")
    run = script(
        *("disks", "partition"),
        arguments=[word for share, kind in parts for word in (str(share), kind or linux)],
        device=device,
        table="gpt" if table == "gpt" else "dos",
        # As in cloud-init, partitions are good enough if their number, and any type that was given, are right.
        matching=".+" if layout is True else " ".join(kind or "[^ ]+" for _, kind in parts),
        overwrite=overwrite,
    )
    yield _step(f"partition {device}" + (", over any data" if overwrite else " if it is empty"), run)


def _partition(disk: Fields, table: str, part: object) -> tuple[int, str]:
    """Return a partition's share in hundredths of a percent, and its type or ""."""
    percent, code = part if isinstance(part, list) and len(part) == 2 else (part, None)
    if isinstance(percent, bool) or not isinstance(percent, int | float) or not 0.01 <= percent <= 100:
        raise disk.refusal("layout", "must list percentages, each alone or as [percentage, type]")
    kind = "" if code is None else _type(table, str(code))
    if code is not None and not kind:
        raise disk.refusal("layout", f"has a partition type that is not known for {table}. Use a code such as 83")
    return round(percent * 100), kind


def _type(table: str, code: str) -> str:
    """Return a partition type as sfdisk writes it, or "" if it is unknown.

    `code` is an MBR code, sgdisk's longer form of one, or a GUID.
    """
    code = code.strip().upper()
    short = code.removesuffix("00") if len(code) == 4 else code.zfill(2)
    if table == "gpt":
        return code if _GUID.fullmatch(code) else _GPT_TYPES.get(short, "")
    short = next((known for known, guid in _GPT_TYPES.items() if guid == code), short)
    return short.lstrip("0") if re.fullmatch("[0-9A-F]{2}", short) else ""


def _step(name: str, run: str) -> Step:
    return Step(name=name, timeout_seconds=300, run=Run(script=run))
