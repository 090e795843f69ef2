"""Undoes the undo record, last entry first, and checks the result."""

import contextlib
import errno
import os
import shlex
import shutil
import stat
from pathlib import Path

from hostward.agent import selinux, trees
from hostward.agent.disk_space import write_when_space
from hostward.agent.output import Output
from hostward.agent.record import Appended, Created, Entry, MadeFolder, Record, Replaced, Script, WatchedFolder
from hostward.agent.shell import Shell
from hostward.agent.threads import in_thread
from hostward.base.errors import HostwardError
from hostward.base.files import draft_of, replacing, sha256_of, sync_directory, write_atomic


async def revert(record: Record, shell: Shell, output: Output) -> None:
    """Undo and check every entry, and then clear the record.

    This is safe to repeat. It stops at the first failure, so the programs that a retry needs are still there.
    """
    record.require_whole()
    # An undo script may remove the home or the volume that contains the paths of later entries.
    scripts = (number for number, entry in enumerate(record.entries) if isinstance(entry, Script) and entry.run)
    first_script = next(scripts, len(record.entries))
    settled = set()
    for number, entry in reversed(list(enumerate(record.entries))):
        if record.was_undone(number) and _was_removed_by_script(entry):
            settled.add(number)
            continue
        match entry:
            case Script():
                await _undo_script(entry, shell, output)
            case WatchedFolder():
                await _empty_folder(entry, shell, output)
            case _:
                await write_when_space(output, _undo_file, entry, record)
        if number > first_script and (isinstance(entry, Replaced) or _is_on_volume(entry)):
            await _check(entry, record)
            await write_when_space(output, record.note_undone, number)
            settled.add(number)
    # Only a path's first entry has its original state.
    numbered = reversed(list(enumerate(record.entries)))
    first = {entry.path: number for number, entry in numbered if not isinstance(entry, Script | MadeFolder)}
    for number in first.values():
        if number not in settled:
            await _check(record.entries[number], record)
    await in_thread(_flush, record)
    output.write_line(f"Undid and checked {len(record.footprint())} changes.")
    record.clear()


def _is_on_volume(entry: Entry) -> bool:
    return isinstance(entry, WatchedFolder) and entry.own_mount


def _was_removed_by_script(entry: Entry) -> bool:
    if isinstance(entry, WatchedFolder):
        return entry.own_mount and not trees.is_own_mount(Path(entry.path))
    return isinstance(entry, Replaced) and not os.path.lexists(entry.path)


async def _check(entry: Entry, record: Record) -> None:
    if not isinstance(entry, Script | MadeFolder) and (left := await in_thread(_what_remains, entry, record)):
        raise HostwardError(f"The check failed: {left}.")


async def _undo_script(entry: Script, shell: Shell, output: Output) -> None:
    if entry.run and (code := await shell.run(entry.run, output)):
        raise HostwardError(f"Could not remove {entry.name}: exit {code}.")
    if entry.check and await shell.run(entry.check, output):
        raise HostwardError(f"The check failed for {entry.name}." if entry.name else "The check failed.")


async def _empty_folder(entry: WatchedFolder, shell: Shell, output: Output) -> None:
    root, kept = Path(entry.path), set(map(os.fsdecode, entry.kept))
    if trees.is_own_mount(root) != entry.own_mount:
        change = "is no longer mounted. Mount it" if entry.own_mount else "was mounted since the install. Unmount it"
        raise HostwardError(f"A volume on {root} {change}; nothing there has been removed.")
    if mounts := trees.new_mounts(root, kept):
        await shell.run("".join(f"umount {shlex.quote(point)}\n" for point in mounts), output)
    if mounts := trees.new_mounts(root, kept):
        raise HostwardError(f"{mounts[0]} is still mounted.")
    await in_thread(lambda: trees.remove(trees.additions(root, kept)))


def _undo_file(entry: Created | Replaced | Appended | MadeFolder, record: Record) -> None:
    path = Path(entry.path)
    if isinstance(entry, MadeFolder):
        _remove_if_empty(path)
        return
    with contextlib.suppress(FileNotFoundError, NotADirectoryError):
        draft_of(path).unlink()
    if not _what_remains(entry, record):
        return
    match entry:
        case Created():
            path.unlink()
        case Replaced():
            path.parent.mkdir(parents=True, exist_ok=True)
            with record.copy_of(entry).open("rb") as original, replacing(path, entry.mode, entry.owner) as file:
                shutil.copyfileobj(original, file)
            selinux.relabel(path)  # for a record that has no attributes
            for name, value in entry.attributes.items():
                with contextlib.suppress(OSError):  # such as a label that the policy has since lost
                    os.setxattr(path, name, value)
        case Appended():
            data, added, found = path.read_bytes(), record.copy_of(entry).read_bytes(), path.stat()
            data = b"".join(data.rsplit(added, data.count(added) - entry.before)) if added else data
            if entry.created and not data:
                path.unlink()
            else:
                write_atomic(path, data, stat.S_IMODE(found.st_mode), (found.st_uid, found.st_gid))
                selinux.relabel(path)


def _flush(record: Record) -> None:
    """Sync the changed folders.

    Otherwise a power cut could bring back files that the cleared record no longer lists.
    """
    paths = {Path(entry.path) for entry in record.entries if not isinstance(entry, Script)}
    for folder in filter(Path.is_dir, paths | {path.parent for path in paths}):
        sync_directory(folder)


def _remove_if_empty(path: Path) -> None:
    try:
        path.rmdir()
    except OSError as error:
        if error.errno not in (errno.ENOENT, errno.ENOTEMPTY, errno.ENOTDIR, errno.EBUSY):
            raise


def _what_remains(entry: Created | Replaced | Appended | WatchedFolder, record: Record) -> str:
    """Describe what remains of an entry's change, or return ""."""
    path = Path(entry.path)
    match entry:
        case Created():
            return f"{path} is still there" if os.path.lexists(path) else ""
        case Replaced():
            found = path.stat() if path.is_file() else None
            same = found and (stat.S_IMODE(found.st_mode), (found.st_uid, found.st_gid)) == (entry.mode, entry.owner)
            return "" if same and sha256_of(path) == sha256_of(record.copy_of(entry)) else f"{path} is not as it was"
        case Appended():
            if not path.is_file():
                return ""
            data, added = path.read_bytes(), record.copy_of(entry).read_bytes()
            held = (added and data.count(added) > entry.before) or (entry.created and not data)
            return f"{path} still holds what was appended" if held else ""
        case WatchedFolder():
            left = trees.additions(path, set(map(os.fsdecode, entry.kept)))
            return f"{left[-1]} is still there" if left else ""
