"""Numbers of bytes, written as Kubernetes writes quantities."""

import re
from decimal import Decimal

from hostward.base.errors import InputError
from hostward.base.text import quoted

SIZE = r"^([0-9]{1,16}([.][0-9]{1,3})?)(k|[MGTP]|[KMGTP]i)?$"


def parse_size(text: str) -> int:
    if not (found := re.fullmatch(SIZE, text)):
        raise InputError(f"{quoted(text)} is not a size. Write it as 15Gi, 500G or 1.5Ti.")
    unit = found[3] or ""
    power = " KMGTP".index(unit[:1].upper() or " ")
    return int(Decimal(found[1]) * (1024 if unit.endswith("i") else 1000) ** power)


def check_typed_size(text: str) -> None:
    """Refuse a size from the command line that has lost its unit: `--memory 16` would ask for 16 bytes."""
    if 0 < parse_size(text) < 10**6 and text[-1].isdigit():
        raise InputError(f"{quoted(text)} has no unit, so it would be bytes. Write it as {text}Gi or {text}G.")


def format_size(count: int) -> str:
    """Write a size, rounded down so that a host meets a requirement that is copied from its own figure."""
    unit, size = ("Ti", 2**40) if count >= 2**40 else ("Gi", 2**30)
    return f"{count * 10 // size / 10:g}{unit}"
