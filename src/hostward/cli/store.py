"""Finds the store for a command, and adds the options that all such commands share."""

import asyncio
import contextlib
import functools
import inspect
import logging
import os
import shlex
import sys
from collections.abc import Callable, Coroutine, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar

import typer
from typer import Option

from hostward.api.core import ConfigMap, Namespace
from hostward.api.hub_address import PublishedAddress
from hostward.api.meta import Resource
from hostward.api.names import ADDRESS_CONFIG_MAP, SYSTEM_NAMESPACE
from hostward.base.errors import HostwardError, InputError, describe
from hostward.base.json_text import decode_json
from hostward.cli import paths
from hostward.cli.client import CommandClient
from hostward.cli.main import new_app
from hostward.cli.options import checked_name
from hostward.cli.store_errors import explain_store_errors
from hostward.cli.suggestions import SharedOptions, completed, suggesting_with
from hostward.cli.unfinished import report_on
from hostward.kube import config
from hostward.kube.client import Client
from hostward.kube.errors import Forbidden, Invalid, NotFound, StatusDetails, Unreachable

T = TypeVar("T", bound=Resource)
Body = Callable[..., Coroutine[Any, Any, None]]

_INSTALLED = "The one that is installed on this machine is for root: use sudo, or give --kubeconfig."
_SHARED = {
    "kubeconfig": Annotated[Path | None, Option(help="The hub's store. Default: $KUBECONFIG, or a local hub.")],
    "context": Annotated[str | None, Option(help="The kubeconfig's context.")],
    "namespace": Annotated[str | None, Option("--namespace", "-n", help="The team.")],
}


@dataclass(frozen=True)
class Store:
    """The store's client, and the team that the command is about."""

    client: CommandClient
    namespace: str

    def scope(self, cls: type[Resource]) -> str:
        return self.namespace if cls.KIND.namespaced else ""

    async def find(self, cls: type[T], name: str) -> T | None:
        found = await self.client.get(cls, name, self.scope(cls))
        if found is None:  # raises if it is the kind that is missing, and not the object
            await self.client.request("GET", f"/apis/{cls.KIND.api_version}" if cls.KIND.group else "/api")
        if found is None and cls.KIND.namespaced:
            await self.require_team()
        return found

    async def require_team(self) -> None:
        """Refuse a team that does not exist, so that a mistyped -n is not taken for a team that has nothing."""
        with contextlib.suppress(Forbidden):  # then the store refuses whatever the user may not do there
            if await self.client.get(Namespace, self.namespace) is None:
                raise _no_team(self.namespace)

    async def require(self, cls: type[T], name: str, noun: str) -> T:
        found = await self.find(cls, name)
        if found is None:
            where = f" in the namespace {self.namespace}" if cls.KIND.namespaced else ""
            raise InputError(f"There is no {noun} {name}{where}. See: hostward {noun} list")
        return found

    async def may_list(self, cls: type[Resource], namespace: str = "") -> bool:
        """Whether the user may list a kind in that namespace or, with none, in all."""
        try:
            await self.client.request("GET", cls.KIND.path(namespace), params={"limit": "1"})
        except Forbidden as error:
            if error.code != 403:
                raise
            return False
        return True

    async def user(self) -> str:
        """The name by which the store knows whoever runs the command."""
        review = await self.client.request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", {})
        return str(decode_json(review)["status"]["userInfo"]["username"])

    async def hub(self) -> PublishedAddress:
        found = await self.client.get(ConfigMap, ADDRESS_CONFIG_MAP, SYSTEM_NAMESPACE)
        if found is None:
            raise _no_hub(self.client)
        return PublishedAddress.from_data(found.data)


def command(app: typer.Typer, name: str) -> Callable[[Body], Body]:
    """Register `async def body(store, ...)` as a command that also takes --kubeconfig, --context and -n."""

    def register(body: Body) -> Body:
        @functools.wraps(body)
        def run(kubeconfig: Path | None, context: str | None, namespace: str | None, **options: Any) -> None:
            logging.disable(logging.WARNING)  # a command reports by its output and its exit code
            access, kubeconfigs = find_access(kubeconfig, context), _kubeconfigs(kubeconfig, context)
            team = checked_name(namespace or access.namespace, "team")
            shared = _shared_options(kubeconfigs, context, "" if team == access.namespace else team)
            client = CommandClient(access, changes="dry_run" in options, dry_run=options.get("dry_run", False))
            with suggesting_with(shared), explain_store_errors(kubeconfigs), _reporting_unfinished(client):
                asyncio.run(_with_store(body, Store(client, team), options))

        own = list(inspect.signature(body).parameters.values())[1:]
        shared = [
            inspect.Parameter(option, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
            for option, annotation in _SHARED.items()
        ]
        run.__dict__["__signature__"] = inspect.Signature([*own, *shared])
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *shared)}
        app.command(name)(run)
        return body

    return register


def group(commands: Mapping[str, Body]) -> typer.Typer:
    """Make the app of a noun whose commands all use the store."""
    app = new_app(no_args_is_help=True)
    for name, body in commands.items():
        command(app, name)(body)
    return app


def _shared_options(used: list[Path], context: str | None, team: str) -> SharedOptions:
    """Work out the options that a suggested command needs. It gets --kubeconfig only if it would not find that file."""
    of_context = ["--context", context] if context else []

    def options_for(default: list[Path]) -> list[str]:
        return of_context if used in (default, []) else ["--kubeconfig", str(used[0]), *of_context]

    kubectl_default = paths.named_kubeconfigs() or [Path.home() / ".kube/config"]
    return SharedOptions(options_for(_kubeconfigs(None, context)), options_for(kubectl_default), team)


@contextlib.contextmanager
def _reporting_unfinished(client: CommandClient) -> Iterator[None]:
    """Say what stays queued when Ctrl-C, a wait that has ended or a silent store stops the command."""
    try:
        yield
    except (KeyboardInterrupt, HostwardError) as error:
        if client.gave_up or isinstance(error, KeyboardInterrupt | Unreachable):
            for line in report_on(client.unfinished.values()):
                print(completed(line), file=sys.stderr)
        raise


async def _with_store(body: Body, store: Store, options: dict[str, Any]) -> None:
    team = store.namespace
    async with store.client as client:
        try:
            await body(store, **options)
        except Invalid as error:
            raise InputError(describe(error)) from None
        except NotFound as error:
            # The server names a missing object in the details, and a missing kind with none.
            if not error.reason or (error.details == StatusDetails() and error.server):
                raise _no_hub(client) from None
            if (error.details.kind, error.details.name) == ("namespaces", team):
                raise _no_team(team) from None
            raise


def _no_team(team: str) -> InputError:
    return InputError(f"There is no team {team}. Check -n, or make it with: kubectl create namespace {team}")


def _no_hub(client: Client) -> HostwardError:
    local = next(filter(os.path.exists, _local_hubs()), None)
    advice = (
        f"For the local one, add: --kubeconfig {shlex.quote(str(local.resolve()))}"
        if local
        else "Start one: hostward hub"
    )
    if not local and paths.installed_hub_link().is_symlink():
        advice = _INSTALLED
    return HostwardError(f"No hub has run on the cluster at {client.access.server}. {advice}")


def _local_hubs() -> list[Path]:
    return [paths.last_hub_link() / "kubeconfig", paths.installed_hub_link() / "kubeconfig"]


def _kubeconfigs(kubeconfig: Path | None, context: str | None) -> list[Path]:
    named = [kubeconfig] if kubeconfig else paths.named_kubeconfigs()
    local = [] if context else _local_hubs()
    usual = (*local, Path.home() / ".kube/config", paths.default_data_dir() / "kubeconfig")
    return named or [path for path in usual if os.path.exists(path)][:1]


def find_access(kubeconfig: Path | None, context: str | None) -> config.Access:
    """Find the store: by the flag, $KUBECONFIG, a local embedded hub, kubectl's default, or a pod's account."""
    if kubeconfigs := _kubeconfigs(kubeconfig, context):
        return config.load_kubeconfig(kubeconfigs, context, os.environ)
    if "KUBERNETES_SERVICE_HOST" in os.environ:
        return config.in_cluster(os.environ)
    if paths.installed_hub_link().is_symlink():
        raise HostwardError(f"No hub was found that you may use. {_INSTALLED}")
    raise HostwardError("No hub was found. Start one with `hostward hub`, or name its store with --kubeconfig.")
