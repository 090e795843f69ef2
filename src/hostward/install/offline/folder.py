"""The folder that `hostward fetch` fills. Nothing in it names its own path, and a hub only reads it."""

import os
import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import Self

import msgspec

from hostward import __version__
from hostward.base.errors import InputError, describe
from hostward.base.files import draft_of, replacing, write_atomic
from hostward.base.json_text import decode_json
from hostward.install import programs
from hostward.install.bundle import agent_build, agent_bundle
from hostward.install.download_cache import this_architecture

_FORMAT = 1


class Contents(msgspec.Struct, frozen=True):
    format: int
    version: str = ""
    build: str = ""
    """The agent's. Empty until a fetch has ended."""


class OfflineFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.cache = self.path / "agent"
        """Stands for the hub's cache, of which it has only the finished bundles."""
        self.mirror = self.path / "mirror"
        self.images = self.path / "images.txt"
        self._contents = self.path / "hostward-offline.json"

    def checked(self) -> Self:
        """A hub serves the agent of its own code and libraries, and would go to the network for any other."""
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
        folder = self.path / "bin" / (architecture := this_architecture())
        for program in (folder / name for name in programs.STORE_PROGRAMS):
            if not program.is_file():
                raise InputError(f"There is no {program}. Fetch again, with: --hub-arch {architecture}")
            if not os.access(program, os.X_OK):
                raise InputError(f"{program} cannot be run. If a copy lost its mode: chmod a+x {folder}/*")
        return folder

    def check_for_filling(self) -> None:
        ours = (draft_of(self._contents).name, "lost+found", "wheels")
        if self.path.exists() and self._read() is None:  # noqa: SIM102
            if not self.path.is_dir() or any(each.name not in ours for each in self.path.iterdir()):
                raise InputError(f"{self.path} holds other files. Give an empty or new folder.")

    def begin(self) -> None:
        if self._read() is None:
            write_atomic(self._contents, msgspec.json.encode(Contents(_FORMAT)), 0o644)

    def finish(self) -> None:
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
