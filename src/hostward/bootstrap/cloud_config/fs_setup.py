"""Compiles the `fs_setup` module. Unlike cloud-init, it never formats over other data unless it is asked to."""

import re
from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config.devices import split_device
from hostward.bootstrap.cloud_config.disk_setup import DEVICE, DEVICE_MEANING
from hostward.bootstrap.cloud_config.fields import Fields, mappings_of
from hostward.bootstrap.cloud_config.host_scripts import script
from hostward.bootstrap.cloud_config.limits import MAX_SUBJECTS
from hostward.wire.link_pb2 import Run, Step

TIMEOUT_SECONDS = 30 * 60

_KEYS = ("label", "filesystem", "device", "partition", "overwrite", "replace_fs", "extra_opts")
_FAT = ("vfat", "fat", "msdos")
# mkfs cuts a longer label short, and then nothing finds the file system by it.
_LONGEST_LABEL = {"ext2": 16, "ext3": 16, "ext4": 16, "xfs": 12, "swap": 15, **dict.fromkeys(_FAT, 11)}


def compile_filesystems(document: Map) -> Iterator[Step]:
    return map(_step, mappings_of(document, "fs_setup", _KEYS, MAX_SUBJECTS))


def _step(entry: Fields) -> Step:
    device, partition = _device_and_partition(entry)
    kind = entry.word("filesystem", r"\w{1,20}", "the type of a file system, such as ext4").lower()
    label, overwrite = entry.word("label"), entry.flag("overwrite")
    if len(label.encode()) > (longest := _LONGEST_LABEL.get(kind, 255)):
        raise entry.refusal("label", f"is longer than the {longest} bytes that {kind} can hold")
    replace = "" if entry.get("replace_fs") is False else entry.word("replace_fs", r"\w*", "the type of a file system")
    options = entry.words("extra_opts", meaning="a list of words", separator=" ")
    label_flag = "-n" if kind in _FAT else "-L"
    run = script(
        *("disks", "format"),
        arguments=[label_flag, label, *options] if label else [*options],
        device=device,
        partition=partition,
        filesystem=kind,
        signature="vfat" if kind in _FAT else kind,
        label=label,
        replace=replace,
        overwrite=overwrite,
    )
    place = f"partition {partition} of {device}" if partition.isdecimal() else device
    when = " if it is empty"
    if overwrite:
        when = ", over any data"
    elif replace:
        when += f" or holds {replace}"
    if overwrite and partition in ("auto", "any"):
        kept = kind if partition == "any" else f"{kind} with that label"
        when = f", over other data if it has no partitions, unless it holds {kept}"
        when += f"; a partition that holds {replace} counts as empty" if replace else ""
    return Step(name=f"format {place} as {kind}{when}", timeout_seconds=TIMEOUT_SECONDS, run=Run(script=run))


def _device_and_partition(entry: Fields) -> tuple[str, str]:
    device, number = split_device(entry.word("device", meaning=DEVICE_MEANING))
    if not re.fullmatch(DEVICE, device, re.ASCII):
        raise entry.refusal("device", f"must be {DEVICE_MEANING}")
    partition = entry.word("partition", r"(?i)(auto|any|none|[1-9]\d{0,2})?", "auto, any, none or a number").lower()
    if number and partition not in ("", "auto", "any", number):
        raise entry.refusal("partition", f"contradicts `device`, which names partition {number}")
    return device, number or partition or "any"
