"""`hostward capability`."""

from hostward.cli.capability import agents, installing, looking, uninstalling
from hostward.cli.store import group

app = group(
    {
        "info": looking.info,
        "manifest": agents.manifest,
        "can-install": installing.can_install,
        "install": installing.install,
        "list": looking.list_installed,
        "status": looking.status,
        "uninstall": uninstalling.uninstall,
        "uninstall-status": uninstalling.uninstall_status,
        "cancel": uninstalling.cancel,
        "backend-status": looking.backend_status,
        "revoke-agent": agents.revoke_agent,
    }
)
