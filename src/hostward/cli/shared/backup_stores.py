"""Opens the store that a backup is taken from or restored into, and describes a backup's contents."""

import contextlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import Annotated

from typer import Option

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import counted
from hostward.cli import paths
from hostward.hub.backup.contents import Backup
from hostward.install import programs
from hostward.install.store import embedded_store
from hostward.kube.client import Client
from hostward.kube.config import Access, load_kubeconfig
from hostward.kube.errors import Forbidden, Unreachable

Context = Annotated[str | None, Option(help="The kubeconfig's context.")]
BinDir = Annotated[Path | None, Option(help="With an embedded store: take its programs from here, as `hub` does.")]


def refuse_two_stores(
    data_dir: Path | None, bin_dir: Path | None, kubeconfig: Path | None, context: str | None
) -> None:
    """Raise if the flags name both an embedded store and a cluster."""
    if (data_dir or bin_dir) and (kubeconfig or context):
        raise InputError("Name one store: an embedded one with --data-dir, or a cluster with --kubeconfig.")


@contextlib.asynccontextmanager
async def open_store(
    store: Path | Access, bin_dir: Path | None, *, may_be_empty: bool = False
) -> AsyncIterator[Client]:
    """Give a client of a store. An embedded store is run for the length of the block, with no hub on it."""
    async with contextlib.AsyncExitStack() as stack:
        if isinstance(store, Path):
            bin_dir = bin_dir or await programs.control_plane(paths.cache_dir())
            embedded = await stack.enter_async_context(embedded_store(store, bin_dir, may_be_empty=may_be_empty))
            store = load_kubeconfig([embedded.kubeconfig])
        try:
            yield await stack.enter_async_context(Client(store))
        except Unreachable as error:
            advice = "Is the store running? For an embedded one that is not, give --data-dir."
            raise HostwardError(f"{describe(error).rstrip('.')}. {advice}") from None
        except Forbidden as error:
            raise HostwardError(f"{describe(error).rstrip('.')}. Use a cluster administrator's kubeconfig.") from None


def describe_contents(backup: Backup) -> str:
    """Count a backup's objects, for a sentence."""
    counts = backup.counts()
    nouns = {"Host": "host", "HostwardCluster": "cluster", "HostwardMachine": "machine", "HostUser": "user"}
    parts = [counted(counts.get(kind, 0), noun) for kind, noun in (nouns | {"Secret": "Secret"}).items()]
    return f"{counted(len(backup.items), 'object')} ({', '.join(parts)})"
