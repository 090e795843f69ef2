"""Compiles the `runcmd` module, and checks Cluster API's sentinel: the file by which the data reports success."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config import commands
from hostward.bootstrap.cloud_config.shell import without_comments
from hostward.wire.link_pb2 import Run, Step, WriteFile

SENTINEL = "/run/cluster-api/bootstrap-success.complete"

_WRITES_SENTINEL = re.compile(
    rf"""(?:>\|?|\b(?:touch|tee)'?(?:[ \t]++'?-\w++'?)?[ \t])[ \t]*+["']?(?:/var)?{re.escape(SENTINEL)}(?![\w.-])"""
)
_WORD = re.compile(r"""[^\s/"';&|<>()`]+""")


def compile_runcmd(document: Map, files: Iterable[WriteFile]) -> Iterator[Step]:
    lines = commands.entries(document, "runcmd")
    if any(line.strip() for line in lines):
        script = commands.script("runcmd", lines, sentinel=SENTINEL if _writes_sentinel("".join(lines), files) else "")
        yield Step(name="runcmd", timeout_seconds=commands.TIMEOUT_SECONDS, run=Run(script=script))


def _writes_sentinel(script: str, files: Iterable[WriteFile]) -> bool:
    """Return whether the commands, or a script that they name, write the sentinel.

    A unit that they start does not count, because it may write the file later.
    """
    script = without_comments(script)
    words = set(_WORD.findall(script))
    named = (file for file in files if posixpath.basename(file.path) in words and not file.path.endswith(".service"))
    texts = [script, *(without_comments(file.content.decode(errors="replace")) for file in named)]
    return any(map(_WRITES_SENTINEL.search, texts))
