"""Upgrade Kubernetes, or run a script, on one node after another."""

from hostward.cli.commands.upgrade import controls, start, status
from hostward.cli.store import group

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
