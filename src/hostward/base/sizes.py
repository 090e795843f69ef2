"""Numbers of bytes, written as Kubernetes writes quantities."""

import re
from decimal import Decimal

from hostward.base.errors import InputError

SIZE = r"^([0-9]{1,16}([.][0-9]{1,3})?)(k|[MGTP]|[KMGTP]i)?$"


def parse_size(text: str) -> int:
    if not (found := re.fullmatch(SIZE, text)):
        raise InputError(f"{text[:40]!r} is not a size. Write it as 15Gi, 500G or 1.5Ti.")
    unit = found[3] or ""
    power = " KMGTP".index(unit[:1].upper() or " ")
    return int(Decimal(found[1]) * (1024 if unit.endswith("i") else 1000) ** power)


def format_size(count: int) -> str:
    """Rounded down, so that a host meets a requirement that is copied from it."""
    unit, size = ("Ti", 2**40) if count >= 2**40 else ("Gi", 2**30)
    return f"{count * 10 // size / 10:g}{unit}"
