"""What has happened to each task, on disk. A task's steps, which may hold secrets, are kept only until it ends."""

import copy
import hashlib
import os
from pathlib import Path
from typing import Literal

import msgspec
from google.protobuf.message import DecodeError

from hostward.agent import damage
from hostward.agent.state import read_json
from hostward.base.errors import HostwardError
from hostward.base.files import is_disk_full, naming, sync_directory, write_atomic
from hostward.wire import link_pb2 as pb
from hostward.wire.protocol import OUTPUT_LIMIT

KEPT_TASKS = 200
_RESULT_BYTES = 6 * OUTPUT_LIMIT + 1024
"""The most that a step's end adds to its entry. JSON takes six bytes for a control character."""
_HEADROOM_BYTES = 256 * 1024
"""Free when a step begins, for its script and its record. A step that waited for those would be uncertain after a
restart; one that has not begun is not."""

State = Literal["RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "UNCERTAIN", "CANCELLED"]


class StepEntry(msgspec.Struct):
    number: int
    name: str
    boot_id: str
    state: State = "RUNNING"
    exit_code: int | None = None
    output: str = ""


class TaskEntry(msgspec.Struct):
    id: str
    sequence: int
    step_count: int
    preempts: bool
    state: State = "RUNNING"
    steps: list[StepEntry] = msgspec.field(default_factory=list)
    size: int | None = None
    """The length of the file with its steps. Older agents left it out."""

    def report(self) -> pb.TaskReport:
        steps = (
            pb.StepReport(number=s.number, name=s.name, state=s.state, exit_code=s.exit_code, output=s.output)
            for s in self.steps
        )
        return pb.TaskReport(id=self.id, state=self.state, step_count=self.step_count, steps=steps)


class Journal:
    """It gives out copies of what was last saved, so that nothing is reported that a restart would take back."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        entries = filter(None, map(self._load, list(folder.glob("*.json"))))
        self._entries = {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.sequence)}
        self._unwritten: dict[str, pb.Task] = {}
        self._tidy()

    def find(self, task_id: str) -> TaskEntry | None:
        """A task whose file is damaged counts as uncertain. It is still known, so it is never run again."""
        if task_id in self._entries:
            return copy.deepcopy(self._entries[task_id])
        damaged = damage.marked(self._file(task_id, ".json"))
        if not damaged.exists():
            return None
        output = f"The agent's file of this task, {damaged}, is damaged. Any of the task's steps may have run."
        step = StepEntry(1, "read the journal", "", "UNCERTAIN", output=output)
        return TaskEntry(task_id, 0, 1, False, "UNCERTAIN", [step])

    def unfinished(self) -> list[TaskEntry]:
        """Oldest first."""
        return [copy.deepcopy(entry) for entry in self._entries.values() if entry.state == "RUNNING"]

    def add(self, task: pb.Task) -> TaskEntry:
        """On a full disk the task is held in memory until a `save` succeeds."""
        sequence = 1 + max((entry.sequence for entry in self._entries.values()), default=0)
        entry = TaskEntry(task.id, sequence, len(task.steps), task.preempts, size=task.ByteSize())
        self._unwritten[task.id] = task
        try:
            self.save(entry)
        except OSError as error:
            if not is_disk_full(error):
                del self._unwritten[task.id]
                raise
            self._entries[task.id] = copy.deepcopy(entry)
        return entry

    def task(self, entry: TaskEntry) -> pb.Task | None:
        """Give the steps of an unfinished task, or None if their file is lost or damaged."""
        if entry.id in self._unwritten:
            return self._unwritten[entry.id]
        try:
            task = pb.Task.FromString(self._file(entry.id, ".steps").read_bytes())
        except (OSError, DecodeError):
            return None
        # A file that is cut between two fields still parses, and would lack steps, secrets or its record's name.
        is_whole = len(task.steps) == entry.step_count and entry.size in (None, task.ByteSize())
        return task if is_whole else None

    def save(self, entry: TaskEntry) -> None:
        """A step begins only with room set aside for its result, which can so be saved on a disk that has filled."""
        path, spare, data = self._file(entry.id, ".json"), self._file(entry.id, ".spare"), msgspec.json.encode(entry)
        if entry.id in self._unwritten and entry.state == "RUNNING":
            write_atomic(self._file(entry.id, ".steps"), self._unwritten[entry.id].SerializeToString())
        begins = bool(entry.steps) and entry.steps[-1].state == "RUNNING"
        if begins:
            _set_aside(spare, len(data) + _RESULT_BYTES)
        try:
            write_atomic(path, data)
        except OSError as error:
            if begins or not (is_disk_full(error) and spare.exists()):
                raise
            _write_through(spare, path, data)
        self._unwritten.pop(entry.id, None)
        self._entries[entry.id] = copy.deepcopy(entry)
        if entry.state != "RUNNING":
            self._tidy()

    def _load(self, path: Path) -> TaskEntry | None:
        try:
            entry = read_json(path, TaskEntry)
        except (HostwardError, OSError):
            entry = None
        if entry is None or self._file(entry.id, ".json") != path:
            damage.mark(path)
            return None
        return entry

    def _tidy(self) -> None:
        for entry in [entry for entry in self._entries.values() if entry.state != "RUNNING"][:-KEPT_TASKS]:
            del self._entries[entry.id]
        wanted = {self._file(task_id, ".json") for task_id in self._entries}
        running = (entry.id for entry in self._entries.values() if entry.state == "RUNNING")
        wanted |= {self._file(task_id, suffix) for task_id in running for suffix in (".steps", ".spare")}
        for path in set(self.folder.iterdir()) - wanted:
            if path.suffix != damage.SUFFIX:
                path.unlink()

    def _file(self, task_id: str, suffix: str) -> Path:
        return self.folder / (hashlib.sha256(task_id.encode()).hexdigest()[:32] + suffix)


def _set_aside(spare: Path, size: int) -> None:
    # For reading too: where a file system cannot allocate, glibc does it by reading and writing each block.
    with naming(spare), open(os.open(spare, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file:
        kept = os.fstat(file.fileno()).st_size
        try:
            os.posix_fallocate(file.fileno(), 0, size + _HEADROOM_BYTES)
            kept = size
        finally:
            file.truncate(kept)


def _write_through(spare: Path, path: Path, data: bytes) -> None:
    """Replace a file whole, in blocks that are had already."""
    with naming(path):
        with spare.open("r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())
        spare.replace(path)
        sync_directory(path.parent)
