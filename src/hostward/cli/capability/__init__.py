"""`hostward capability`."""

from hostward.cli.capability import agents, installing, looking, uninstalling
from hostward.cli.main import new_app
from hostward.cli.store import command

app = new_app(no_args_is_help=True)

_COMMANDS = {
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
for _name, _body in _COMMANDS.items():
    command(app, _name)(_body)  # type: ignore[arg-type]
