"""`hostward user list`."""

from hostward.api.users import HostUser
from hostward.cli import output
from hostward.cli.options import AllTeams, Format, Output
from hostward.cli.store import Store


async def list_users(store: Store, all_teams: AllTeams = False, form: Output = Format.TEXT) -> None:
    """List users as they are declared. `audit` shows what hosts have."""

    def row(user: HostUser) -> dict[str, object]:
        spec, status = user.spec, user.status
        return {
            "NAME": user.name,
            "LOGIN": spec.login,
            "UID": status.uid or "",
            "KEYS": len(spec.keys),
            "SUDO": "yes" if spec.sudo else "no",
            "SELECTOR": spec.host_selector,
            "EXPIRES": f"{spec.expires_at:%Y-%m-%d %H:%M %Z}" if spec.expires_at else "",
            "HOSTS": f"{status.confirmed}/{status.hosts}",
            **output.readiness(status.conditions),
        }

    where = "" if all_teams else f" in {store.namespace}"
    if_none = f"There are no users{where}. Add one: hostward user add NAME --key FILE"
    await output.list_kind(store, HostUser, form, row, if_none, all_teams)
