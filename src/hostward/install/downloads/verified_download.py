"""Downloads one file, and keeps it only if it matches its checksum."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import aiohttp

from hostward.base.errors import HostwardError, describe
from hostward.base.files import replacing
from hostward.base.net import public_url


class WrongChecksum(HostwardError):
    """The file arrived, and is not the one that was published."""


def new_session() -> aiohttp.ClientSession:
    """Make a session that uses the user's proxy, gives a large file any time, and leaves its bytes as they are."""
    return aiohttp.ClientSession(
        timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=60),
        trust_env=True,
        auto_decompress=False,
        headers={"Accept-Encoding": "identity"},
    )


async def save(
    session: aiohttp.ClientSession,
    url: str,
    sha256: str,
    target: Path,
    show: Callable[[int, int], None] = lambda done, total: None,
) -> None:
    """Download `url` to `target` atomically. `show` is called with the bytes received and the total."""
    digest = hashlib.sha256()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        async with session.get(url) as response:
            check_status(url, response)
            with replacing(target, 0o644) as file:
                async for piece in response.content.iter_chunked(2**20):
                    digest.update(piece)
                    file.write(piece)
                    show(file.tell(), response.content_length or file.tell())
                if digest.hexdigest() != sha256:
                    raise WrongChecksum(f"{public_url(url)} does not match its checksum, and was not kept.")
    except (aiohttp.ClientError, TimeoutError) as error:
        raise unreachable(url, error) from None


def check_status(url: str, response: aiohttp.ClientResponse) -> None:
    if not response.ok:
        raise HostwardError(f"Cannot download {public_url(url)}: HTTP {response.status}.")


def unreachable(url: str, error: Exception) -> HostwardError:
    """Describe a failed request. aiohttp's own message for a proxy's refusal would show the proxy's password."""
    if isinstance(error, aiohttp.ClientHttpProxyError):
        cause = f"the proxy answered HTTP {error.status}"
    elif isinstance(error, aiohttp.ClientResponseError):
        cause = error.message or type(error).__name__
    else:
        cause = describe(error)
    return HostwardError(f"Cannot download {public_url(url)}: {cause.rstrip('.')}.")
