"""Adds the likely cause to an error of the store. An embedded store on a full disk only times out or fails."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from hostward.base.errors import HostwardError, describe
from hostward.kube.errors import ApiError, Unreachable, is_store_full

_OVER_QUOTA = (
    "The store's etcd is full. An embedded hub makes room by itself, so try again. If this lasts, see the hub's log."
)


@contextlib.contextmanager
def explain_store_errors(kubeconfigs: list[Path]) -> Iterator[None]:
    try:
        yield
    except Unreachable as error:
        raise HostwardError(_followed_by(error, _full_disk(kubeconfigs) or "Is the hub running?")) from None
    except ApiError as error:
        if is_store_full(error):
            raise HostwardError(_followed_by(error, _OVER_QUOTA)) from None
        if error.code >= 500 and (cause := _full_disk(kubeconfigs)):
            raise HostwardError(_followed_by(error, cause)) from None
        raise


def _followed_by(error: Exception, advice: str) -> str:
    return f"{describe(error).rstrip('.')}. {advice}"


def _full_disk(kubeconfigs: list[Path]) -> str:
    from hostward.install.store import (
        disk_space,  # only now, which keeps every command quick to start
        folder,
    )

    folders = (folder.DataFolder(path.resolve().parent) for path in kubeconfigs)
    return next((disk_space.shortage(each.path) for each in folders if each.is_a_hubs()), "")
