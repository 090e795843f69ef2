"""A client that talks to one cluster only, and not to another that comes to answer at its address.

A control plane that has lost its etcd starts again as an empty cluster, with the same address, CA and logins. What
tells the two apart is the UID of the namespace kube-system, which an etcd snapshot keeps and an empty etcd makes anew.
"""

import contextlib
import math
import time
from collections.abc import AsyncGenerator, Callable
from typing import Any

from hostward.api.core import Namespace
from hostward.api.meta import Kind
from hostward.kube.access import Access
from hostward.kube.client import Client
from hostward.kube.codec import Page, WatchEvent, decode, header_of
from hostward.kube.errors import Forbidden, Gone, KubeError, NotFound

_PATH = f"{Namespace.KIND.path()}/kube-system"
_TRUSTED_SECONDS = 1.0
"""For how long one answer covers further requests. No control plane is rebuilt in less."""


class ClusterChanged(KubeError):
    """Another cluster answers at the address."""

    def __init__(self, server: str, expected: str, found: str) -> None:
        evidence = f"has the UID {found}, and had {expected}" if found else "is gone"
        super().__init__(
            f"Its API server answers, but it is not the same cluster: the namespace kube-system {evidence}. "
            "Its etcd has lost its data, or its address or kubeconfig leads to another cluster."
        )
        self.server, self.found = server, found


class ClusterClient(Client):
    """A client whose every request and new watch raises ClusterChanged unless the expected cluster answers."""

    def __init__(self, access: Access, expected_uid: str, **options: Any) -> None:
        """With no `expected_uid`, any cluster will do."""
        super().__init__(access, **options)
        self.expected_uid = expected_uid
        self.on_changed: Callable[[], None] = lambda: None
        self._found_uid: str | None = None
        self._asked_at = -math.inf

    async def cluster_uid(self) -> str | None:
        """Read the UID of kube-system. It is empty if there is no such namespace, and None if we may not read it."""
        began = time.monotonic()
        if began - self._asked_at < _TRUSTED_SECONDS:
            return self._found_uid
        try:
            uid: str | None = header_of(await super().request("GET", _PATH)).uid[:64]
        except NotFound:
            uid = ""
        except Forbidden as error:
            if error.code != 403:
                raise
            uid = None
        self._found_uid, self._asked_at = uid, began
        return uid

    async def request(self, method: str, path: str, body: object = None, **options: Any) -> bytes:
        await self._verify()
        return await super().request(method, path, body, **options)

    async def watch(
        self, kind: Kind, version: str, seconds: int, namespace: str = "", **selectors: str
    ) -> AsyncGenerator[WatchEvent | None, None]:
        """Watch a kind, but raise Gone if the cluster is at an older revision than `version`, as after an etcd restore.

        The server would accept such a watch and stay silent, and a cache would keep what the restore has undone.
        """
        page = decode(await self.request("GET", kind.path(namespace), params={"limit": "1"}), Page)
        if _revision(page.metadata.resource_version) < _revision(version):
            raise Gone(410, "Expired", "The cluster has gone back to an older revision.")
        async with contextlib.aclosing(super().watch(kind, version, seconds, namespace, **selectors)) as events:
            async for event in events:
                yield event

    async def _verify(self) -> None:
        if not self.expected_uid:
            return
        found = await self.cluster_uid()
        if found is not None and found != self.expected_uid:
            self.on_changed()
            raise ClusterChanged(self.access.server, self.expected_uid, found)


def _revision(version: str) -> int:
    return int(version) if version.isdecimal() and len(version) <= 20 else 0
