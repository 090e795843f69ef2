"""Fills and reads the folder of `hostward fetch`. The folder can be moved, and a hub never writes to it."""

import contextlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec

from hostward import __version__
from hostward.base.errors import InputError, describe
from hostward.base.files import draft_of, locked_folder, replacing, write_atomic
from hostward.base.json_text import decode_json
from hostward.install import programs
from hostward.install.bundle import agent_build, agent_bundle
from hostward.install.downloads.download_cache import this_architecture

_FORMAT = 1


class Contents(msgspec.Struct, frozen=True):
    """The content of `hostward-offline.json`, which says what filled the folder."""

    format: int
    version: str = ""
    build: str = ""
    """The agent's build id. It is empty until a fetch has finished."""


class OfflineFolder:
    """A folder with the store's programs, the agent's bundles, and a mirror of releases."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.cache = self.path / "agent"
        """Replaces the hub's cache. It holds only the finished bundles."""
        self.mirror = self.path / "mirror"
        self.images = self.path / "images.txt"
        self._contents = self.path / "hostward-offline.json"

    def checked(self) -> Self:
        """Return the folder if it is complete and has this Hostward's agent, and raise otherwise.

        A hub serves only the agent of its own code and libraries, and would need the network to build that.
        """
        found = self._read()
        if found is None or not found.build:
            raise InputError(f"{self.path} is not a folder that `hostward fetch` has filled. Run that to its end.")
        if found.build != agent_build():
            raise InputError(
                f"{self.path} was fetched by Hostward {found.version} with the agent {found.build}, and this is "
                f"{__version__} with {agent_build()}. Install the same wheels here as there, or fetch again."
            )
        if not any(self.cache.rglob(f"*{found.build}*")):
            raise InputError(f"{self.cache} has no agent. Copy the whole folder.")
        return self

    def store_programs(self) -> Path:
        """Return the folder of the store's programs for this machine, and raise if one cannot be run."""
        folder = self.path / "bin" / (architecture := this_architecture())
        for program in (folder / name for name in programs.STORE_PROGRAMS):
            if not program.is_file():
                raise InputError(f"There is no {program}. Fetch again, with: --hub-arch {architecture}")
            if not os.access(program, os.X_OK):
                raise InputError(f"{program} cannot be run. If a copy lost its mode: chmod a+x {folder}/*")
        return folder

    def check_for_filling(self) -> None:
        """Raise unless a fetch can write here: the folder is new, empty or an earlier fetch's, and is not in use."""
        if self.path.exists() and self._read() is None and not self._is_empty():
            raise InputError(f"{self.path} holds other files. Give an empty or new folder.")
        nearest = next(path for path in (self.path, *self.path.parents) if path.exists())
        if not nearest.is_dir() or not os.access(nearest, os.W_OK | os.X_OK):
            raise InputError(f"{nearest} is not a folder that this user can write in. Give another folder.")
        if self.path.exists():
            with self.locked():
                pass

    def locked(self) -> contextlib.AbstractContextManager[object]:
        """Keep other fetches out of the folder for the length of a block."""
        return locked_folder(self.path, f"Another fetch is filling {self.path}. Wait for it.")

    def _is_empty(self) -> bool:
        allowed = (draft_of(self._contents).name, "lost+found", "wheels")
        return self.path.is_dir() and all(each.name in allowed for each in self.path.iterdir())

    def begin(self) -> None:
        """Mark the folder as a fetch's, so that a fetch which is interrupted can be run again."""
        if self._read() is None:
            write_atomic(self._contents, msgspec.json.encode(Contents(_FORMAT)), 0o644)

    def finish(self) -> None:
        """Mark the folder as complete."""
        write_atomic(self._contents, msgspec.json.encode(Contents(_FORMAT, __version__, agent_build())), 0o644)

    async def add_store_programs(self, cache: Path, architecture: str) -> None:
        """Copy the programs over those of an earlier fetch. They need at most the C library, so any path will do."""
        source = await programs.control_plane(cache, architecture, portable=True)
        for name in programs.STORE_PROGRAMS:
            _copy(source / name, self.path / "bin" / architecture / name, 0o755)

    async def add_agent(self, cache: Path, architecture: str) -> None:
        bundle = (await agent_bundle(cache, architecture)).path
        target = self.cache / bundle.parent.relative_to(cache.absolute())
        for file in sorted(bundle.parent.glob(f"{bundle.name}*")):  # its checksum last, which says that it is whole
            _copy(file, target / file.name, 0o644)

    def add_images(self, names: Iterable[str]) -> list[str]:
        """Add names to `images.txt`, and return all that it lists."""
        listed = sorted({*names, *(self.images.read_text().split() if self.images.exists() else ())})
        write_atomic(self.images, "".join(f"{name}\n" for name in listed), 0o644)
        return listed

    def _read(self) -> Contents | None:
        try:
            found = decode_json(self._contents.read_bytes(), type=Contents)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, msgspec.MsgspecError) as error:
            raise InputError(f"Cannot read {self._contents} ({describe(error)}). Copy or fetch it again.") from None
        if found.format > _FORMAT:
            raise InputError(f"{self.path} has format {found.format}, and this Hostward reads {_FORMAT}. Upgrade it.")
        return found


def _copy(source: Path, target: Path, mode: int) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as original, replacing(target, mode) as file:
        shutil.copyfileobj(original, file)
