"""Lending a network to another hub, and borrowing from one. Both are an administrator's commands."""

import asyncio
import contextlib
import os
import re
import shlex
import sys
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace
from typer import Argument, Option

from hostward.api.core import Secret, ServiceAccount
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.network_definitions import Signer, User
from hostward.api.networks import TOKEN_KEY, Network, NetworkBroker, NetworkBrokerSpec
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.files import decode_text, read_input, write_atomic
from hostward.base.json_text import decode_json
from hostward.base.net import host_port
from hostward.base.text import first_few
from hostward.cli import changes, output
from hostward.cli.arguments import BrokerName, DefinitionName
from hostward.cli.network import values
from hostward.cli.options import DryRun, Format, Output, Yes, checked_name, confirm
from hostward.cli.store import Store
from hostward.kube.client import retry_on_conflict
from hostward.kube.errors import AlreadyExists
from hostward.kube.tls import tls_context

_FORMAT = 1
_FILE_LIMIT = 64 * 1024


class _Invitation(msgspec.Struct):
    format: int
    url: str
    certificate: str
    token: str


async def identity(store: Store, form: Output = Format.TEXT) -> None:
    """Print this hub's name and public key, for a hub that is to lend it a network."""
    hub = await store.hub()
    if not hub.signer_key:
        raise HostwardError("This hub is too old to borrow networks. Upgrade it.")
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
    signer, hub = Signer(hub=found[1], public_key=found[2]), await store.hub()
    definition = await values.require_definition(store, name)
    if not os.access(out.parent, os.W_OK) or out.is_dir():
        raise InputError(f"Cannot write {out}. Give --out a file in a folder that you may write to.")
    if signer.hub == hub.name:
        raise InputError(f"That is this hub's own identity. For its teams: hostward network define {name} --team TEAM")
    if dry_run:
        await changes.require_right(store, "patch", definition)
        return output.say(f"Would lend {name} to {signer.hub}, and write {out}.")
    url = f"https://{host_port(hub.host, hub.web_port)}"
    invitation = _Invitation(_FORMAT, url, hub.ca, await _token_for(store, signer.hub))
    try:
        write_atomic(out, msgspec.json.format(msgspec.json.encode(invitation)) + b"\n")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror or describe(error)}.") from None
    await _set_borrower(store, name, signer.hub, signer)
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
    hub, definition = hub.partition(":")[0], await values.require_definition(store, name)
    if hub not in (each.hub for each in definition.spec.signers):
        return output.say(f"The network {name} is not lent to {hub}.")
    if dry_run:
        await changes.require_right(store, "patch", definition)
        return output.say(f"Would stop lending {name} to {hub}.")
    confirm(f"Stop lending {name} to {hub}?", yes)
    await _set_borrower(store, name, hub, None)
    delete = f"kubectl delete serviceaccount {_account(hub).name} -n {SYSTEM_NAMESPACE}"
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
    invitation, found = _read(file), await store.find(NetworkBroker, checked_name(name, "broker"))
    teams = values.listed(team) if team is not None else found.spec.namespaces if found else [store.namespace]
    secret = changes.data_secret(Store(store.client, SYSTEM_NAMESPACE), f"broker-{name}", b"")
    spec = NetworkBrokerSpec(
        url=invitation.url,
        certificate=invitation.certificate,
        credentials_secret=secret.name,
        namespaces=tuple(checked_name(each, "team") for each in teams),
    )
    secret = replace(secret, data={TOKEN_KEY: invitation.token.encode()})
    await changes.put_secret(Store(store.client, SYSTEM_NAMESPACE), secret)
    broker, detail = NetworkBroker(metadata=ObjectMeta(name=name), spec=spec), f"{spec.url}, for {', '.join(teams)}"
    await changes.put_spec(store, broker, found, "broker", dry_run, form, detail)


async def list_brokers(store: Store, form: Output = Format.TEXT) -> None:
    """List the hubs that this one borrows from."""

    def row(broker: NetworkBroker) -> dict[str, object]:
        return {"NAME": broker.name, "URL": broker.spec.url, "TEAMS": ",".join(broker.spec.namespaces)}

    await output.list_kind(store, NetworkBroker, form, row, "This hub borrows from no other.")


async def delete_broker(store: Store, name: BrokerName, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Forget another hub."""
    if users := [str(each.key) for each in await store.client.list(Network) if each.spec.broker == name]:
        raise InputError(f"Networks use the broker {name}, and could not unbind: {first_few(users, 5)}. Delete them.")
    await changes.delete(store, NetworkBroker, name, "broker", "Its token goes too.", dry_run, yes)
    await changes.delete_own_secret(Store(store.client, SYSTEM_NAMESPACE), f"broker-{name}")


def _account(hub: str) -> ServiceAccount:
    return ServiceAccount(metadata=ObjectMeta(name=f"borrower-{hub}", namespace=SYSTEM_NAMESPACE))


async def _token_for(store: Store, hub: str) -> str:
    """Of an account with no rights in the store. It does not expire, since no one is there to renew it."""
    account = _account(hub)
    metadata = replace(account.metadata, annotations={"kubernetes.io/service-account.name": account.name})
    for each in (account, Secret(metadata=metadata, type="kubernetes.io/service-account-token")):
        with contextlib.suppress(AlreadyExists):
            await store.client.create(each)
    for _ in range(300):
        if (secret := await store.client.get(Secret, account.name, SYSTEM_NAMESPACE)) and secret.data.get("token"):
            return secret.data["token"].decode()
        await asyncio.sleep(0.1)
    raise HostwardError(
        f"The store has not put a token in the Secret {account.key}. Is its controller manager running?"
    )


async def _set_borrower(store: Store, name: str, hub: str, signer: Signer | None) -> None:
    user = User(kind="User", name=f"system:serviceaccount:{SYSTEM_NAMESPACE}:{_account(hub).name}")

    async def attempt() -> None:
        definition = await values.require_definition(store, name)
        users = [*(each for each in definition.spec.users if each != user), *([user] if signer else [])]
        signers = [*(each for each in definition.spec.signers if each.hub != hub), *([signer] if signer else [])]
        await store.client.patch(definition, {"spec": {"users": users, "signers": signers}})

    await retry_on_conflict(attempt)


def _read(file: Path) -> _Invitation:
    data = sys.stdin.buffer.read(_FILE_LIMIT) if str(file) == "-" else read_input(file, _FILE_LIMIT)
    try:
        found = decode_json(decode_text(data, str(file)), type=_Invitation)
    except msgspec.MsgspecError:
        raise InputError(f"{file} is not what `hostward network lend` writes, or has been cut short.") from None
    if found.format > _FORMAT:
        raise InputError(f"{file} was written by a newer Hostward. Upgrade this one.")
    tls_context(found.certificate.encode() or b"-")
    return found
