"""An administrator's commands for lending a network to another hub, and for borrowing networks from one."""

import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from typer import Argument, Option

from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.network_definitions import Signer
from hostward.api.networks import NetworkBroker
from hostward.base.errors import InputError, describe
from hostward.base.files import decode_text, read_input, write_atomic
from hostward.base.json_text import decode_json
from hostward.base.net import host_port
from hostward.cli import output
from hostward.cli.arguments import BrokerName, DefinitionName
from hostward.cli.commands.network import values
from hostward.cli.commands.network.common import report_saved, require_definition
from hostward.cli.options import DryRun, Format, Output, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.hub.features.networks.actions import hubs as actions
from hostward.hub.features.networks.actions.hubs import INVITATION_FORMAT, Invitation
from hostward.kube.tls import tls_context

_FILE_LIMIT = 64 * 1024


async def identity(store: Store, form: Output = Format.TEXT) -> None:
    """Print this hub's name and public key, for a hub that is to lend it a network."""
    hub = await store.hub()
    if form is Format.TEXT:
        return output.say(f"{hub.name}:{hub.signer_key}")
    return output.document({"hub": hub.name, "publicKey": hub.signer_key}, form)


async def lend(
    store: Store,
    name: DefinitionName,
    other: Annotated[str, Argument(metavar="IDENTITY", help="What `network identity` prints at the other hub.")],
    out: Annotated[Path, Option(metavar="FILE", help="Where to write what the other hub needs. It holds a token.")],
    dry_run: DryRun = False,
) -> None:
    """Let another hub attach its teams' pools to a network of this one."""
    if not (found := re.fullmatch(r"([a-z0-9][-a-z0-9]{0,48}[a-z0-9]):([A-Za-z0-9+/]{43}=)", other.strip())):
        raise InputError("That is not a hub's identity. At the other hub, run: hostward network identity")
    signer = Signer(hub=found[1], public_key=found[2])
    hub = await store.hub()
    await require_definition(store, name)
    if not os.access(out.parent, os.W_OK) or out.is_dir():
        raise InputError(f"Cannot write {out}. Give --out a file in a folder that you may write to.")
    if signer.hub == hub.name:
        raise InputError(f"That is this hub's own identity. For its teams: hostward network define {name} --team TEAM")
    token = await actions.borrower_token(store.client, signer.hub)
    if dry_run:
        await actions.lend(store.client, name, signer)
        return output.say(f"Would lend {name} to {signer.hub}, and write {out}.")
    url = f"https://{host_port(hub.host, hub.web_port)}"
    invitation = Invitation(INVITATION_FORMAT, url, hub.ca, token)
    try:
        write_atomic(out, msgspec.json.format(msgspec.json.encode(invitation)) + b"\n")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or describe(error)}.") from None
    await actions.lend(store.client, name, signer)
    there = f"hostward network add-broker NAME {shlex.quote(out.name)} --team TEAM"
    return output.say(f"Lent {name} to {signer.hub}. Take {out} there, keep it secret, and run: {there}")


async def unlend(
    store: Store,
    name: DefinitionName,
    hub: Annotated[str, Argument(help="The other hub's name, as `network identity` prints it there.")],
    dry_run: DryRun = False,
    yes: Yes = False,
) -> None:
    """Stop trusting another hub. What it has bound stays, until it or `network unbind` gives that up."""
    hub = hub.partition(":")[0]
    definition = await require_definition(store, name)
    if hub not in (each.hub for each in definition.spec.signers):
        return output.say(f"The network {name} is not lent to {hub}.")
    confirm(f"Stop lending {name} to {hub}?", yes or dry_run)
    await actions.unlend(store.client, name, hub)
    if dry_run:
        return output.say(f"Would stop lending {name} to {hub}.")
    delete = f"kubectl delete serviceaccount {actions.borrower_account(hub).name} -n {SYSTEM_NAMESPACE}"
    return output.say(f"The network {name} is no longer lent to {hub}. To end its token for all networks: {delete}")


async def add_broker(
    store: Store,
    name: BrokerName,
    file: Annotated[Path, Argument(help="What `network lend` wrote at the other hub; - for standard input.")],
    team: Annotated[list[str] | None, Option(help="A team that may use it. Repeatable. Default: that of -n.")] = None,
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Borrow networks from another hub."""
    invitation = _read_invitation(file)
    name = checked_name(name, "broker")
    teams = None if team is None else [checked_name(each, "team") for each in values.listed(team)]
    await store.find(NetworkBroker, name)  # refuses a store where no hub has run
    saved = await actions.add_broker(store.client, name, invitation, teams, store.namespace)
    spec = saved.desired.spec
    report_saved(saved, "broker", f"{spec.url}, for {', '.join(spec.namespaces)}", dry_run, form)


async def list_brokers(store: Store, form: Output = Format.TEXT) -> None:
    """List the hubs that this one borrows from."""

    def row(broker: NetworkBroker) -> dict[str, object]:
        return {"NAME": broker.name, "URL": broker.spec.url, "TEAMS": ",".join(broker.spec.namespaces)}

    await output.list_kind(store, NetworkBroker, form, row, "This hub borrows from no other.")


async def delete_broker(store: Store, name: BrokerName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Forget another hub."""
    await actions.check_delete_broker(store.client, name)
    found = await store.find(NetworkBroker, name)
    if found:
        confirm(f"Delete broker {name}? Its token goes too.", yes or dry_run)
    await actions.delete_broker(store.client, name)
    if found:
        output.say(f"{'Would delete' if dry_run else 'Deleted'} broker {name}. Its token goes too.")
    else:
        output.say(f"There is no broker {name}.")


def _read_invitation(file: Path) -> Invitation:
    data = sys.stdin.buffer.read(_FILE_LIMIT) if str(file) == "-" else read_input(file, _FILE_LIMIT)
    try:
        found = decode_json(decode_text(data, str(file)), type=Invitation)
    except msgspec.MsgspecError:
        raise InputError(f"{file} is not what `hostward network lend` writes, or has been cut short.") from None
    if found.format > INVITATION_FORMAT:
        raise InputError(f"{file} was written by a newer Hostward. Upgrade this one.")
    tls_context(found.certificate.encode() or b"-")
    return found
