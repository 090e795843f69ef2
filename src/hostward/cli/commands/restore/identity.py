"""`hostward restore identity` puts back only the hub's CA and address."""

import asyncio
import logging
import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hostward.base.errors import InputError
from hostward.cli import output, paths
from hostward.cli.options import DryRun
from hostward.cli.shared.backup_stores import BinDir, Context, open_store, refuse_two_stores
from hostward.hub.backup import file, identity
from hostward.install.store.folder import DataFolder
from hostward.kube.config import Access, load_kubeconfig


def restore_identity(
    path: Annotated[Path, Argument(metavar="FILE", help="What `hostward backup` wrote, however long ago.")],
    data_dir: Annotated[Path | None, Option(help="An embedded hub's folder. Default: ~/.local/share/hostward")] = None,
    kubeconfig: Annotated[Path | None, Option(help="The cluster that is the hub's store.")] = None,
    context: Context = None,
    bin_dir: BinDir = None,
    dry_run: DryRun = False,
) -> None:
    """Put the hub's CA and address back into a store that has lost them and still has its hosts."""
    refuse_two_stores(data_dir, bin_dir, kubeconfig, context)
    if context and not kubeconfig:
        raise InputError("--context needs --kubeconfig.")
    backup = file.read(path)
    folder = DataFolder(data_dir or paths.default_data_dir())
    if not (kubeconfig or folder.kubeconfig.exists()):
        raise InputError(f"No hub has run in {folder.path}. Name the hub's store with --data-dir or --kubeconfig.")

    async def put(store: Path | Access) -> list[str]:
        async with open_store(store, bin_dir) as client:
            return await identity.restore_identity(client, backup, dry_run=dry_run)

    logging.disable(logging.WARNING)
    if kubeconfig or folder.is_in_use():
        made = asyncio.run(put(load_kubeconfig([kubeconfig or folder.kubeconfig], context, os.environ)))
    elif dry_run:
        with folder.for_reading() as readable:  # a store on the folder itself might migrate it
            made = asyncio.run(put(readable))
    else:
        made = asyncio.run(put(folder.path))
    if not made:
        output.say("The store has the backup's CA and an address already, and nothing was changed.")
    elif dry_run:
        output.say(f"Would restore: {', '.join(made)}.")
    else:
        output.say(f"Restored: {', '.join(made)}. Start the hub again.")
