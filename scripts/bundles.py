"""Fill a new cache folder with the agent's bundle for each architecture, and with nothing that went into them."""

import asyncio
import shutil
import sys
import tempfile
from pathlib import Path

from hostward.install.bundle import ARCHITECTURES, agent_bundle


def main(cache: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for architecture in ARCHITECTURES:
            bundle = asyncio.run(agent_bundle(Path(scratch), architecture)).path
            target = cache / bundle.parent.relative_to(scratch)
            target.mkdir(parents=True, exist_ok=True)
            for file in bundle.parent.glob(f"{bundle.name}*"):
                shutil.copyfile(file, target / file.name)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
