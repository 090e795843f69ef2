"""Asking the hub's HTTPS port, as the store's user, for what the store will not show a team."""

import ssl
from typing import TypeVar

import aiohttp
import msgspec

from hostward.base.errors import HostwardError, describe
from hostward.base.net import host_port
from hostward.cli.store import Store
from hostward.wire.token import SERVER_NAME

T = TypeVar("T")


class _Refusal(msgspec.Struct):
    message: str = ""


async def ask_hub(store: Store, subject: str, shape: type[T]) -> T:
    return await call_hub(store, "GET", f"/v1/namespaces/{store.namespace}/{subject}", shape)


async def call_hub(store: Store, method: str, path: str, shape: type[T]) -> T:
    hub = await store.hub()
    tls, headers = await store.client.peer_credentials(hub.ca)
    url = f"https://{host_port(hub.host, hub.web_port)}{path}"
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), trust_env=not headers) as session,
            session.request(
                method, url, ssl=tls, headers=headers, server_hostname=SERVER_NAME, allow_redirects=False
            ) as response,
        ):
            body = await response.read()
        if response.status != 200:
            raise HostwardError(msgspec.json.decode(body, type=_Refusal).message)
        return msgspec.json.decode(body, type=shape)
    except (aiohttp.ClientError, TimeoutError, ssl.SSLError, msgspec.MsgspecError) as error:
        raise HostwardError(f"Cannot ask the hub at {url}: {describe(error)}") from None
