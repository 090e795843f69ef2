"""Write everything that a hub holds to one file."""

import asyncio
import logging
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hostward.base.errors import InputError
from hostward.cli import output
from hostward.cli.main import new_app
from hostward.cli.options import DryRun, Format, Output
from hostward.cli.shared.backup_stores import BinDir, Context, describe_contents, open_store, refuse_two_stores
from hostward.cli.store import find_access
from hostward.hub.backup import file
from hostward.hub.backup.contents import Backup
from hostward.hub.backup.snapshot import take_backup
from hostward.hub.features import FEATURES
from hostward.hub.policies import load_policies
from hostward.install.store.folder import DataFolder
from hostward.kube.config import Access

app = new_app()


@app.command()
def backup(
    path: Annotated[Path, Argument(metavar="FILE", help="Where to write it. This hub's earlier backup is replaced.")],
    data_dir: Annotated[Path | None, Option(help="An embedded hub's folder. Its hub may be stopped.")] = None,
    kubeconfig: Annotated[Path | None, Option(help="The hub's store. Default: $KUBECONFIG, or a local hub.")] = None,
    context: Context = None,
    bin_dir: BinDir = None,
    namespace: Annotated[str, Option("--namespace", "-n", hidden=True)] = "",  # a backup is always of every team
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Write everything that a hub holds to one file: the resources of every team, their Secrets, and the hub's keys."""
    refuse_two_stores(data_dir, bin_dir, kubeconfig, context)
    file.check_place(path)
    folder = DataFolder(data_dir) if data_dir else None
    if folder and not folder.kubeconfig.exists():
        raise InputError(f"No hub has run in {folder.path}. Check --data-dir.")

    async def take(store: Path | Access) -> Backup:
        async with open_store(store, bin_dir) as client:
            return await take_backup(client, load_policies(FEATURES).restore)

    logging.disable(logging.WARNING)
    if folder and not folder.is_in_use():
        with folder.for_reading() as stopped:
            taken = asyncio.run(take(stopped))
    else:
        taken = asyncio.run(take(find_access(folder.kubeconfig if folder else kubeconfig, context)))
    file.check_same_hub(path, taken)
    data = file.encode(taken)
    if not dry_run:
        file.write(path, data)
    if form is not Format.TEXT:
        facts = {"file": str(path), "written": not dry_run, "format": file.FORMAT, "bytes": len(data)}
        return output.document(facts | {"takenAt": taken.taken_at, "objects": taken.counts()}, form)
    output.say(f"{'Would write' if dry_run else 'Wrote'} {describe_contents(taken)} to {path}, {len(data):,} bytes.")
    return output.say("It holds the hub's key and every cluster's login, unencrypted. Keep it safe, off this machine.")
