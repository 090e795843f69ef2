"""Files that survive a power cut, locks that end with their process, and text as people save it."""

import codecs
import contextlib
import errno
import fcntl
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.text import exact_size


def is_disk_full(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)


@contextlib.contextmanager
def naming(path: Path) -> Iterator[None]:
    """Make an OSError in the block name `path`. By itself it would name no file, or a draft."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror or describe(error), str(path)) from None


def sync_directory(path: Path) -> None:
    descriptor = os.open(path, os.O_RDONLY | os.O_DIRECTORY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def draft_of(path: Path) -> Path:
    """Where `replacing` builds the new file. The name is fixed, so that a crash leaves no unknown litter."""
    return path.with_name(f".{path.name[:50]}.hostward-new")


@contextlib.contextmanager
def replacing(path: Path, mode: int = 0o600, owner: tuple[int, int] | None = None) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` whole, or not at all. One writer a path at a time."""
    draft = draft_of(path)
    draft.unlink(missing_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            yield file
            file.flush()
            if owner:
                os.fchown(file.fileno(), *owner)
            os.fchmod(file.fileno(), mode)  # after chown, which clears the setuid and setgid bits
            os.fsync(file.fileno())
        draft.replace(path)
    except BaseException as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        with naming(path) if is_disk_full(error) else contextlib.nullcontext():
            raise
    sync_directory(path.parent)


def write_atomic(path: Path, data: bytes | str, mode: int = 0o600, owner: tuple[int, int] | None = None) -> None:
    with replacing(path, mode, owner) as file:
        file.write(data.encode() if isinstance(data, str) else data)


def locked(path: Path, *, refusal: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Hold an exclusive lock. If another has it: raise `refusal` where one is given, else wait."""
    return _locked(path, os.O_RDWR | os.O_CREAT, refusal)


def locked_folder(path: Path, refusal: str | None = None) -> contextlib.AbstractContextManager[None]:
    """Lock a folder itself, which unlike a lock file leaves nothing to remove."""
    return _locked(path, os.O_RDONLY | os.O_DIRECTORY, refusal)


@contextlib.contextmanager
def _locked(path: Path, flags: int, refusal: str | None) -> Iterator[None]:
    descriptor = os.open(path, flags, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (fcntl.LOCK_NB if refusal else 0))
        except BlockingIOError:
            raise HostwardError(refusal) from None
        yield
    finally:
        os.close(descriptor)


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def read_or_empty(path: str | Path) -> str:
    try:
        return Path(path).read_text(encoding="utf-8", errors="replace").strip()
    except OSError:
        return ""


def read_input(path: Path, limit: int) -> bytes:
    """Read a file that the user named, of at most `limit` bytes."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"Cannot read {describe(error)}.") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {exact_size(limit)}.")
    return data


def decode_text(data: bytes, what: str) -> str:
    """Decode text however an editor saved it: with a byte-order mark, as UTF-16, with CRLF or CR line ends."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{what} is not UTF-8 text (line {line}). Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
