"""The flags that `release add` and `fetch` share."""

import re
from typing import Annotated

from typer import Option

from hostward.base.errors import InputError

FromUrl = Annotated[str | None, Option(metavar="BASE", help="A mirror. Default: the official downloads.")]
RuntimeFromUrl = Annotated[
    str | None, Option(metavar="BASE", help="A mirror of GitHub, for the container runtime. Default: --from-url.")
]
NoRuntime = Annotated[bool, Option("--no-runtime", help="Leave the container runtime out.")]
RuntimeVersion = Annotated[str, Option(metavar="VERSION", help="For hosts that lack it, or got it from Hostward.")]


def no_runtime_for(architecture: str) -> str:
    return f"The source has no container runtime for {architecture}, so hosts need their own. See --runtime-from-url."


def version_number(program: str, text: str) -> str:
    number = text.strip().lower().removeprefix("v")
    if not re.fullmatch(r"[0-9]+(\.[0-9]+){2}(-[.0-9a-z]+)?", number):
        raise InputError(f"--{program.replace('_', '-')} needs a version with three numbers, such as 1.2.3.")
    return number
