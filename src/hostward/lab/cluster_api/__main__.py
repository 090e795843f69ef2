"""Runs the stand-in for Cluster API as a process. Its one argument is the store's kubeconfig."""

import asyncio
import logging
import os
import sys
from pathlib import Path

from hostward.kube.client import Client
from hostward.kube.config import load_kubeconfig
from hostward.lab.cluster_api import clusters


async def main(kubeconfig: Path) -> None:
    async with Client(load_kubeconfig([kubeconfig], None, os.environ)) as client:
        await clusters.run(client)


if __name__ == "__main__":
    logging.basicConfig(format="%(asctime)s stand-in for Cluster API: %(message)s")
    asyncio.run(main(Path(sys.argv[1])))
