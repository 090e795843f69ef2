"""Where Hostward keeps things for the user who runs it."""

import os
from pathlib import Path

from hostward.install.service.unit import DATA_LINK


def cache_dir() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hostward"


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "hostward"


def installed_hub_link() -> Path:
    """A link to the data folder of the hub that `hostward hub install` set up."""
    return DATA_LINK


def last_hub_link() -> Path:
    """A link to the data folder of the embedded hub that this user started last."""
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "hostward" / "hub"


def named_kubeconfigs() -> list[Path]:
    return [Path(path) for path in os.environ.get("KUBECONFIG", "").split(os.pathsep) if path]
