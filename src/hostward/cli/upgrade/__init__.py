"""The commands of `hostward upgrade`."""

from hostward.cli.store import group
from hostward.cli.upgrade import controls, start, status

app = group(
    {
        "plan": start.preview,
        "start": start.start,
        "list": status.list_upgrades,
        "status": status.status,
        "logs": status.logs,
        "pause": controls.pause,
        "resume": controls.resume,
        "retry": controls.retry,
        "skip": controls.skip,
        "abort": controls.abort,
        "delete": controls.delete,
    }
)
