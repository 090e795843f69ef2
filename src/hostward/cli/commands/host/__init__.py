"""Approve, inspect, mend and retire hosts."""

from hostward.cli.commands.host import check, findings, logs, repair, retirement, show, southbound, trust
from hostward.cli.store import group

app = group(
    {
        "add": southbound.add,
        "logs": logs.logs,
        "list": show.list_hosts,
        "show": show.show,
        "check": check.check,
        "approve": trust.approve,
        "revoke": trust.revoke,
        "retry": repair.retry,
        "release": repair.release,
        "wipe": findings.wipe,
        "keep": findings.keep,
        "retire": retirement.retire,
    }
)
