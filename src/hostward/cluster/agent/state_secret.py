"""Stores the cluster agent's state in its Secret: its key, its hub, and the settings that it last accepted."""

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
_MANIFEST_COMMAND = "hostward capability manifest --cluster NAME"


class StoredSetting(msgspec.Struct, frozen=True):
    """A setting as the hub sent it."""

    revision: str
    document: str


@dataclass(frozen=True)
class AgentState:
    """The content of the agent's Secret."""

    key: Ed25519PrivateKey
    token: Token | None
    hub: HubAddress | None
    cluster: str
    settings: dict[str, StoredSetting]


class StateSecret:
    """Reads and writes the agent's Secret."""

    def __init__(self, client: Client, secret_key: Key, token: Token | None) -> None:
        """`token` takes precedence over a token in the Secret."""
        self._client = client
        self._secret_key = secret_key
        self._token = token

    async def load(self) -> AgentState:
        """Read the state. A new key is stored first, before it is ever shown to a hub."""
        return self._read(await retry_on_conflict(self._get_with_key))

    async def record_admission(self, hub: HubAddress, cluster: str, token: Token | None) -> None:
        """Store the hub that admitted the agent, and remove the used token, unless another was put there meanwhile."""

        async def attempt() -> None:
            secret = await self._get_with_key()
            wanted: dict[str, bytes | None] = {"hub": msgspec.json.encode(hub), "cluster": cluster.encode()}
            if self._stored_token(secret) == token:
                wanted["token"] = None
            if any(secret.data.get(name) != value for name, value in wanted.items()):
                await self._client.patch(secret, {"data": wanted})

        await retry_on_conflict(attempt)
        self._token = None

    async def save_settings(self, settings: Mapping[str, StoredSetting]) -> None:
        await self._client.patch(await self._get_with_key(), {"data": {"settings": msgspec.json.encode(settings)}})

    async def _get_with_key(self) -> Secret:
        """Read the Secret, and first give it a key if it has none."""
        try:
            secret = await self._client.get(Secret, self._secret_key.name, self._secret_key.namespace)
        except Forbidden as error:
            raise InputError(f"The agent needs to get and patch its Secret {self._secret_key}: {error}") from None
        if secret and secret.data.get("format", _FORMAT) != _FORMAT:
            raise InputError(f"The Secret {self._secret_key} was written by a newer Hostward. Upgrade this agent.")
        if secret and "key" in secret.data:
            return secret
        if not (self._token or (secret and "token" in secret.data)):
            raise InputError(
                f"There is no token in the Secret {self._secret_key}, and no --token-file. Get one: {_MANIFEST_COMMAND}"
            )
        data = {"format": _FORMAT, "key": base64.b64encode(Ed25519PrivateKey.generate().private_bytes_raw())}
        if secret:
            return await self._client.patch(secret, {"data": data})
        metadata = ObjectMeta(name=self._secret_key.name, namespace=self._secret_key.namespace)
        return await self._client.create(Secret(metadata=metadata, data=data))

    def _stored_token(self, secret: Secret) -> Token | None:
        data = secret.data.get("token")
        return parse_token(decode_text(data, f"The token in the Secret {self._secret_key}")) if data else None

    def _read(self, secret: Secret) -> AgentState:
        data, token = secret.data, self._token or self._stored_token(secret)
        try:
            key = Ed25519PrivateKey.from_private_bytes(base64.b64decode(data["key"]))
            hub = decode_json(data.get("hub", b"null"), type=HubAddress | None)
            settings = decode_json(data.get("settings", b"{}"), type=dict[str, StoredSetting])
            cluster = data.get("cluster", b"").decode()
        except ValueError:
            raise InputError(
                f"The Secret {self._secret_key} is damaged. Delete it, and apply a new one: {_MANIFEST_COMMAND}"
            ) from None
        if not (token or hub):
            raise InputError(f"This agent has not enrolled, and has no token. Get one: {_MANIFEST_COMMAND}")
        return AgentState(key, token, hub, cluster, settings)
