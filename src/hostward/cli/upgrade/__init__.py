"""`hostward upgrade`."""

from hostward.cli.store import group
from hostward.cli.upgrade import controls, looking, starting

app = group(
    {
        "plan": starting.plan,
        "start": starting.start,
        "list": looking.list_upgrades,
        "status": looking.status,
        "logs": looking.logs,
        "pause": controls.pause,
        "resume": controls.resume,
        "retry": controls.retry,
        "skip": controls.skip,
        "abort": controls.abort,
        "delete": controls.delete,
    }
)
