"""Expands cloud-init's short device names: `sdb` is /dev/sdb, and `sdb.1` or `/dev/sdb.1` is its first partition."""

import re

# Only the kernel's names: a link such as /dev/disk/by-path/pci-0000:00:17.0-ata-1.1 ends that way by itself.
_KERNEL_NAME = re.compile(
    r"(?:/dev/)?((?:x?v|[sh])d[a-z]{1,2}\d*|(?:sr|md|loop|mmcblk|nvme\d+n)\d+(?:p\d+)?)(?:\.([1-9]\d{0,2}))?", re.ASCII
)


def split_device(name: str) -> tuple[str, str]:
    """Return the device's path, and the partition number if the name has one after a dot."""
    match = _KERNEL_NAME.fullmatch(name)
    return (f"/dev/{match[1]}", match[2] or "") if match else (name, "")


def device_path(name: str) -> str:
    disk, number = split_device(name)
    return f"{disk}p{number}" if number and disk[-1].isdigit() else disk + number
