"""The chart, as real Helm renders it."""

import asyncio
import json
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml

from hostward.base.errors import HostwardError
from hostward.install import programs

VERSION = "4.2.0"


async def program(cache: Path) -> Path:
    return await programs.fetch(cache, f"kubernetes-helm=={VERSION}") / "bin/helm"


def render(cache: Path, chart: Path, values: Mapping[str, Any], *flags: str) -> list[dict[str, Any]]:
    """In the order in which Helm would install them. It talks to no cluster."""
    command = [str(asyncio.run(program(cache))), "template", "hostward", str(chart), "--values=-", *flags]
    done = subprocess.run(command, input=json.dumps(values), capture_output=True, text=True, env={"HOME": str(cache)})
    if done.returncode:
        raise HostwardError(f"Helm cannot render {chart}: {done.stderr.strip()}")
    return [each for each in yaml.safe_load_all(done.stdout) if each]
