"""What the agent keeps in its Secret: its key, its hub, and the settings that it last took."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from hostward.api.core import Secret
from hostward.api.meta import Key, ObjectMeta
from hostward.base.errors import InputError
from hostward.base.files import decode_text
from hostward.base.json_text import decode_json
from hostward.kube.client import Client, retry_on_conflict
from hostward.kube.errors import Forbidden
from hostward.wire.token import HubAddress, Token, parse_token

_FORMAT = b"1"
_HOW = "hostward capability manifest --cluster NAME"


class Held(msgspec.Struct, frozen=True):
    revision: str
    document: str


@dataclass(frozen=True)
class Kept:
    key: Ed25519PrivateKey
    token: Token | None
    hub: HubAddress | None
    cluster: str
    settings: dict[str, Held]


class Keeper:
    def __init__(self, client: Client, place: Key, token: Token | None) -> None:
        """`token` stands in for one in the Secret."""
        self._client = client
        self._place = place
        self._token = token

    async def load(self) -> Kept:
        """The key is stored before it is ever shown to a hub."""
        return self._read(await retry_on_conflict(self._with_key))

    async def admitted(self, hub: HubAddress, cluster: str, token: Token | None) -> None:
        """The token has served, unless another has been put there meanwhile."""

        async def attempt() -> None:
            secret = await self._with_key()
            wanted: dict[str, bytes | None] = {"hub": msgspec.json.encode(hub), "cluster": cluster.encode()}
            wanted |= {"token": None} if self._stored_token(secret) == token else {}
            if any(secret.data.get(name) != value for name, value in wanted.items()):
                await self._client.patch(secret, {"data": wanted})

        await retry_on_conflict(attempt)
        self._token = None

    async def keep(self, settings: Mapping[str, Held]) -> None:
        await self._client.patch(await self._with_key(), {"data": {"settings": msgspec.json.encode(settings)}})

    async def _with_key(self) -> Secret:
        try:
            secret = await self._client.get(Secret, self._place.name, self._place.namespace)
        except Forbidden as error:
            raise InputError(f"The agent needs to get and patch its Secret {self._place}: {error}") from None
        if secret and secret.data.get("format", _FORMAT) != _FORMAT:
            raise InputError(f"The Secret {self._place} was written by a newer Hostward. Upgrade this agent.")
        if secret and "key" in secret.data:
            return secret
        if not (self._token or (secret and "token" in secret.data)):
            raise InputError(f"There is no token in the Secret {self._place}, and no --token-file. Get one: {_HOW}")
        data = {"format": _FORMAT, "key": base64.b64encode(Ed25519PrivateKey.generate().private_bytes_raw())}
        if secret:
            return await self._client.patch(secret, {"data": data})
        metadata = ObjectMeta(name=self._place.name, namespace=self._place.namespace)
        return await self._client.create(Secret(metadata=metadata, data=data))

    def _stored_token(self, secret: Secret) -> Token | None:
        data = secret.data.get("token")
        return parse_token(decode_text(data, f"The token in the Secret {self._place}")) if data else None

    def _read(self, secret: Secret) -> Kept:
        data, token = secret.data, self._token or self._stored_token(secret)
        try:
            key = Ed25519PrivateKey.from_private_bytes(base64.b64decode(data["key"]))
            hub = decode_json(data.get("hub", b"null"), type=HubAddress | None)
            settings = decode_json(data.get("settings", b"{}"), type=dict[str, Held])
            cluster = data.get("cluster", b"").decode()
        except ValueError:
            raise InputError(f"The Secret {self._place} is damaged. Delete it, and apply a new one: {_HOW}") from None
        if not (token or hub):
            raise InputError(f"This agent has not enrolled, and has no token. Get one: {_HOW}")
        return Kept(key, token, hub, cluster, settings)
