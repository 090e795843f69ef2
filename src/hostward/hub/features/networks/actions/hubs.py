"""An administrator's verbs for lending a network to another hub, and for borrowing networks from one."""

import asyncio
import contextlib
from collections.abc import Sequence

import msgspec
from msgspec.structs import replace

from hostward.api.core import Secret, ServiceAccount
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.network_definitions import Signer, User
from hostward.api.networks import TOKEN_KEY, Network, NetworkBroker, NetworkBrokerSpec
from hostward.base.errors import HostwardError, InputError
from hostward.base.text import first_few
from hostward.hub.features.networks.actions import writes
from hostward.hub.features.networks.actions.definitions import require_definition
from hostward.hub.runtime.user_secrets import delete_secret, new_secret, put_secret
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import AlreadyExists

INVITATION_FORMAT = 1


class Invitation(msgspec.Struct):
    """What another hub needs to borrow networks from this one. `network lend` writes it to a file."""

    format: int
    url: str
    certificate: str
    token: str


def borrower_account(hub: str) -> ServiceAccount:
    """Give the account, with no rights in the store, as which another hub calls this one's broker."""
    return ServiceAccount(metadata=ObjectMeta(name=f"borrower-{hub}", namespace=SYSTEM_NAMESPACE))


async def borrower_token(client: Client, hub: str) -> str:
    """Create another hub's account if need be, and give its token. The token does not expire: nobody would renew it."""
    account = borrower_account(hub)
    metadata = replace(account.metadata, annotations={"kubernetes.io/service-account.name": account.name})
    for resource in (account, Secret(metadata=metadata, type="kubernetes.io/service-account-token")):
        with contextlib.suppress(AlreadyExists):
            await client.create(resource)
    for _ in range(300):
        secret = await client.get(Secret, account.name, SYSTEM_NAMESPACE)
        token = secret.data.get("token", b"") if secret else b""
        if token or client.dry_run:
            return token.decode()
        await asyncio.sleep(0.1)
    raise HostwardError(
        f"The store has not put a token in the Secret {account.key}. Is its controller manager running?"
    )


async def lend(client: Client, network: str, signer: Signer) -> None:
    """List another hub among a network's signers, and its account among the network's users."""
    await _set_borrower(client, network, signer.hub, signer)


async def unlend(client: Client, network: str, hub: str) -> None:
    """Remove another hub from a network's signers and users. What it has bound stays."""
    await _set_borrower(client, network, hub, None)


async def add_broker(
    client: Client, name: str, invitation: Invitation, teams: Sequence[str] | None, default_team: str
) -> writes.Saved[NetworkBroker]:
    """Store another hub's address and token. Without `teams`, the broker keeps its teams, or gets the default one."""
    existing = await client.get(NetworkBroker, name)
    if teams is None:
        teams = existing.spec.namespaces if existing else [default_team]
    await put_secret(client, new_secret(SYSTEM_NAMESPACE, _secret_name(name), {TOKEN_KEY: invitation.token.encode()}))
    spec = NetworkBrokerSpec(
        url=invitation.url,
        certificate=invitation.certificate,
        credentials_secret=_secret_name(name),
        namespaces=tuple(teams),
    )
    return await writes.save_spec(client, NetworkBroker(metadata=ObjectMeta(name=name), spec=spec), existing)


async def check_delete_broker(client: Client, name: str) -> None:
    """Refuse to delete a broker that a Network uses, since that Network could then not unbind its pools."""
    if users := [str(network.key) for network in await client.list(Network) if network.spec.broker == name]:
        raise InputError(f"Networks use the broker {name}, and could not unbind: {first_few(users, 5)}. Delete them.")


async def delete_broker(client: Client, name: str) -> None:
    """Delete a broker, and its token if Hostward stored that. Either may be gone already."""
    if broker := await client.get(NetworkBroker, name):
        await client.delete(broker)
    await delete_secret(client, SYSTEM_NAMESPACE, _secret_name(name))


async def _set_borrower(client: Client, network: str, hub: str, signer: Signer | None) -> None:
    user = User(kind="User", name=f"system:serviceaccount:{SYSTEM_NAMESPACE}:{borrower_account(hub).name}")

    async def attempt() -> None:
        definition = await require_definition(client, network)
        users = [each for each in definition.spec.users if each != user]
        signers = [each for each in definition.spec.signers if each.hub != hub]
        if signer:
            users.append(user)
            signers.append(signer)
        await client.patch(definition, {"spec": {"users": users, "signers": signers}})

    await retry_on_conflict(attempt)


def _secret_name(broker: str) -> str:
    return f"broker-{broker}"
