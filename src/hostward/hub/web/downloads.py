"""Serves the install script and the agent's bundle. They hold no secret, so anyone may fetch them."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from aiohttp import web

from hostward import __version__
from hostward.base.errors import HostwardError, describe
from hostward.install.bundle import ARCHITECTURES, Bundle, agent_build, agent_bundle, install_script

log = logging.getLogger(__name__)

AT_ONCE = 64
TIME_LIMIT = 30 * 60
STALL_LIMIT = 60
_PIECE = 256 * 1024


class Downloads:
    """The routes of the downloads. Each bundle is built when it is first needed."""

    def __init__(self, cache: Path) -> None:
        self.build = agent_build()
        self._cache = cache
        self._bundles: dict[str, Bundle] = {}
        self._building = asyncio.Lock()
        self._under_way: Counter[str | None] = Counter()

    def routes(self) -> list[web.RouteDef]:
        bundle = f"/agent/{{architecture:{'|'.join(ARCHITECTURES)}}}.tar.gz"
        return [
            web.get("/install.sh", self._script),
            web.get("/agent/build", self._build),
            web.get(bundle, self._archive, allow_head=False),
            web.get(f"{bundle}.sha256", self._checksum),
        ]

    async def warm_up(self, architecture: str) -> None:
        """Build a bundle before the first host asks. A failure is logged, and tried again when one does."""
        with contextlib.suppress(web.HTTPError):
            await self._bundle(architecture)

    async def bundle(self, architecture: str) -> Bundle:
        """Give the bundle for an architecture, and build it if need be."""
        if not ((bundle := self._bundles.get(architecture)) and bundle.path.exists()):
            async with self._building:
                bundle = self._bundles[architecture] = await agent_bundle(self._cache, architecture)
        return bundle

    async def _bundle(self, architecture: str) -> Bundle:
        try:
            return await self.bundle(architecture)
        except (HostwardError, OSError) as error:
            log.error("Cannot build the agent for %s: %s", architecture, describe(error))
            raise web.HTTPFailedDependency(text="The hub cannot build the agent. Its log says why.\n") from None

    async def _build(self, _: web.Request) -> web.Response:
        return web.json_response({"version": __version__, "build": self.build})

    async def _script(self, _: web.Request) -> web.Response:
        return web.Response(text=install_script())

    async def _checksum(self, request: web.Request) -> web.Response:
        return web.Response(text=(await self._bundle(request.match_info["architecture"])).sha256)

    @contextlib.contextmanager
    def _counted_download(self, address: str | None) -> Iterator[None]:
        """Count a download, or refuse it. An address may have fewer downloads than are still free.

        That always leaves some for the next address. No download is ever cut to make room, because curl asks again
        after a 503 but not after a cut.
        """
        if self._under_way[address] >= AT_ONCE - self._under_way.total():
            text = f"The hub is at its limit of downloads at once: {AT_ONCE}, and {AT_ONCE // 2} from one address.\n"
            raise web.HTTPServiceUnavailable(text=text, headers={"Retry-After": "5"})
        self._under_way += Counter([address])
        try:
            yield
        finally:
            self._under_way -= Counter([address])

    async def _archive(self, request: web.Request) -> web.StreamResponse:
        with self._counted_download(request.remote):
            bundle = await self._bundle(request.match_info["architecture"])
            if request.query.get("sha256", bundle.sha256) != bundle.sha256:  # the next try may reach another replica
                raise web.HTTPServiceUnavailable(
                    text="This replica has another bundle.\n", headers={"Retry-After": "5"}
                )
            response = web.StreamResponse(headers={"Content-Type": "application/gzip"})
            response.content_length = bundle.path.stat().st_size
            try:
                async with asyncio.timeout(TIME_LIMIT):
                    await response.prepare(request)
                    with bundle.path.open("rb") as file:
                        while piece := await asyncio.to_thread(file.read, _PIECE):
                            await asyncio.wait_for(response.write(piece), STALL_LIMIT)
            except (TimeoutError, ConnectionError):
                if request.transport:
                    request.transport.abort()
        return response
