"""Turn add-ons on and off in clusters."""

from hostward.cli.commands.capability import agents, install, status, uninstall
from hostward.cli.store import group

app = group(
    {
        "info": status.info,
        "manifest": agents.manifest,
        "can-install": install.can_install,
        "install": install.install,
        "list": status.list_installed,
        "status": status.status,
        "uninstall": uninstall.uninstall,
        "uninstall-status": uninstall.uninstall_status,
        "cancel": uninstall.cancel,
        "backend-status": status.backend_status,
        "revoke-agent": agents.revoke_agent,
    }
)
