"""Calls the hub's HTTPS port as the store's user, for what the store will not show a team."""

import ssl
from collections.abc import Sequence
from typing import TypeVar

import aiohttp
import msgspec

from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.base.net import host_port
from hostward.cli.store import Store
from hostward.wire.token import SERVER_NAME

T = TypeVar("T")


class _Refusal(msgspec.Struct):
    message: str = ""


async def ask_hub(store: Store, subject: str, shape: type[T]) -> T:
    return await call_hub(store, "GET", f"/v1/namespaces/{store.namespace}/{subject}", shape)


async def call_hub(
    store: Store, method: str, path: str, shape: type[T], body: object = None, query: Sequence[tuple[str, str]] = ()
) -> T:
    hub = await store.hub()
    tls, headers = await store.client.peer_credentials(hub.ca)
    url = f"https://{host_port(hub.host, hub.web_port)}{path}"
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=30), trust_env=not headers) as session,
            session.request(
                method,
                url,
                params=query,
                data=None if body is None else msgspec.json.encode(body),
                ssl=tls,
                headers=headers,
                server_hostname=SERVER_NAME,
                allow_redirects=False,
            ) as response,
        ):
            answer = await response.read()
        if response.status != 200:
            kind = InputError if response.status in (400, 404) else HostwardError
            raise kind(decode_json(answer, type=_Refusal).message)
        return decode_json(answer, type=shape)
    except (aiohttp.ClientError, TimeoutError, ssl.SSLError, msgspec.MsgspecError) as error:
        raise HostwardError(f"Cannot ask the hub at {url}: {describe(error)}") from None
