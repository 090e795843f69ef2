"""`hostward host`."""

from hostward.cli.host import check, findings, logs, looking, mending, retirement, southbound, trust
from hostward.cli.store import group

app = group(
    {
        "add": southbound.add,
        "logs": logs.logs,
        "list": looking.list_hosts,
        "show": looking.show,
        "check": check.check,
        "approve": trust.approve,
        "revoke": trust.revoke,
        "retry": mending.retry,
        "release": mending.release,
        "wipe": findings.wipe,
        "keep": findings.keep,
        "retire": retirement.retire,
    }
)
