"""`hostward host`, which shows hosts and lets an administrator manage them."""

from hostward.cli.host import check, findings, logs, repair, retirement, show, southbound, trust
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
