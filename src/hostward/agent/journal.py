"""Records each task's progress on disk. A task's steps may contain secrets, so they are deleted when the task ends."""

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
"""The space that must be free before a step begins, for its script and its undo record.

If the step began and then waited for space, a restart would make it uncertain.
"""

State = Literal["RUNNING", "SUCCEEDED", "FAILED", "TIMED_OUT", "UNCERTAIN", "CANCELLED"]


class StepEntry(msgspec.Struct):
    """The stored state of one step that has begun."""

    number: int
    name: str
    boot_id: str
    state: State = "RUNNING"
    exit_code: int | None = None
    output: str = ""


class TaskEntry(msgspec.Struct):
    """The stored state of one task."""

    id: str
    sequence: int
    step_count: int
    preempts: bool
    state: State = "RUNNING"
    steps: list[StepEntry] = msgspec.field(default_factory=list)
    size: int | None = None
    """The length of the file with the task's steps. Agents of release 0.1.0 leave it out."""

    def report(self) -> pb.TaskReport:
        steps = (
            pb.StepReport(number=s.number, name=s.name, state=s.state, exit_code=s.exit_code, output=s.output)
            for s in self.steps
        )
        return pb.TaskReport(id=self.id, state=self.state, step_count=self.step_count, steps=steps)


class Journal:
    """The folder of task entries.

    It returns copies of what was last saved, so the agent never reports progress that a restart would lose.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        entries = filter(None, map(self._load, list(folder.glob("*.json"))))
        self._entries = {entry.id: entry for entry in sorted(entries, key=lambda entry: entry.sequence)}
        self._unwritten: dict[str, pb.Task] = {}
        self._prune()

    def find(self, task_id: str) -> TaskEntry | None:
        """Return a task's entry, or None. A task whose file is damaged is uncertain, so that it never runs again."""
        if task_id in self._entries:
            return copy.deepcopy(self._entries[task_id])
        damaged = damage.marked(self._file(task_id, ".json"))
        if not damaged.exists():
            return None
        output = f"The agent's file of this task, {damaged}, is damaged. Any of the task's steps may have run."
        step = StepEntry(1, "read the journal", "", "UNCERTAIN", output=output)
        return TaskEntry(task_id, 0, 1, False, "UNCERTAIN", [step])

    def unfinished(self) -> list[TaskEntry]:
        """Return the entries of the tasks that have not ended, oldest first."""
        return [copy.deepcopy(entry) for entry in self._entries.values() if entry.state == "RUNNING"]

    def add(self, task: pb.Task) -> TaskEntry:
        """Add a new task. On a full disk, the task stays in memory until a `save` succeeds."""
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
        """Return the steps of an unfinished task, or None if their file is lost or damaged."""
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
        """Write an entry to disk.

        When a step begins, this reserves space for the step's result, so that the result can be saved even if the disk
        fills.
        """
        path, spare, data = self._file(entry.id, ".json"), self._file(entry.id, ".spare"), msgspec.json.encode(entry)
        if entry.id in self._unwritten and entry.state == "RUNNING":
            write_atomic(self._file(entry.id, ".steps"), self._unwritten[entry.id].SerializeToString())
        begins = bool(entry.steps) and entry.steps[-1].state == "RUNNING"
        if begins:
            _reserve(spare, len(data) + _RESULT_BYTES)
        try:
            write_atomic(path, data)
        except OSError as error:
            if begins or not (is_disk_full(error) and spare.exists()):
                raise
            _write_via_spare(spare, path, data)
        self._unwritten.pop(entry.id, None)
        self._entries[entry.id] = copy.deepcopy(entry)
        if entry.state != "RUNNING":
            self._prune()

    def _load(self, path: Path) -> TaskEntry | None:
        try:
            entry = read_json(path, TaskEntry)
        except (HostwardError, OSError):
            entry = None
        if entry is None or self._file(entry.id, ".json") != path:
            damage.mark(path)
            return None
        return entry

    def _prune(self) -> None:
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


def _reserve(spare: Path, size: int) -> None:
    # For reading too: where a file system cannot allocate, glibc does it by reading and writing each block.
    with naming(spare), open(os.open(spare, os.O_RDWR | os.O_CREAT, 0o600), "wb") as file:
        kept = os.fstat(file.fileno()).st_size
        try:
            os.posix_fallocate(file.fileno(), 0, size + _HEADROOM_BYTES)
            kept = size
        finally:
            file.truncate(kept)


def _write_via_spare(spare: Path, path: Path, data: bytes) -> None:
    """Replace a file atomically, using the blocks that the spare file has reserved."""
    with naming(path):
        with spare.open("r+b") as file:
            file.write(data)
            file.truncate()
            os.fsync(file.fileno())
        spare.replace(path)
        sync_directory(path.parent)
