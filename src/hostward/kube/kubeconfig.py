"""Reads kubeconfig files, and merges several by kubectl's rules."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec import field
from msgspec.structs import replace

from hostward.base.bounded_yaml import load_yaml
from hostward.base.errors import InputError
from hostward.base.files import decode_text, read_input
from hostward.base.text import first_few, quoted

_OWN_FILE_LIMIT = 16 * 2**20
V = TypeVar("V")


class _Entry(msgspec.Struct, rename="kebab", omit_defaults=True):
    def __repr__(self) -> str:
        return type(self).__name__  # the fields hold secrets


class Extension(_Entry):
    """An entry of `extensions`."""

    name: str = ""
    extension: Any = None


class Cluster(_Entry):
    """An API server and how to trust it."""

    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    extensions: tuple[Extension, ...] = ()


class Variable(_Entry):
    """An environment variable of a credential plugin."""

    name: str
    value: str = ""


class Exec(_Entry, rename="camel"):
    """A credential plugin."""

    api_version: str = ""
    command: str = ""
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = "IfAvailable"


class User(_Entry):
    """A user's credentials."""

    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = field(name="tokenFile", default="")
    username: str = ""
    password: str = ""
    exec: Exec | None = None
    auth_provider: dict[str, Any] | None = None
    as_user: str = field(name="as", default="")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = field(default_factory=dict)


class Context(_Entry):
    """A cluster, a user and a namespace, by name."""

    cluster: str = ""
    user: str = ""
    namespace: str = ""


class NamedCluster(_Entry):
    """An entry of `clusters`."""

    name: str = ""
    cluster: Cluster = field(default_factory=Cluster)


class NamedUser(_Entry):
    """An entry of `users`."""

    name: str = ""
    user: User = field(default_factory=User)


class NamedContext(_Entry):
    """An entry of `contexts`."""

    name: str = ""
    context: Context = field(default_factory=Context)


class Kubeconfig(_Entry):
    """A whole file."""

    clusters: list[NamedCluster] = field(default_factory=list)
    users: list[NamedUser] = field(default_factory=list)
    contexts: list[NamedContext] = field(default_factory=list)
    current_context: str = ""


class ChosenContext(NamedTuple):
    """The context in use, with the cluster and the user that it names."""

    name: str
    context: Context
    cluster: Cluster
    user: User


def parse(data: bytes, what: str, limit: int) -> Kubeconfig:
    document = load_yaml(decode_text(data, what), what, limit)
    try:
        return msgspec.convert(_without_nulls({} if document is None else document), Kubeconfig)
    except msgspec.ValidationError as error:  # it names types and fields, never values
        raise InputError(f"{what} is not a valid kubeconfig: {error}.") from None


def merge(paths: Sequence[Path]) -> Kubeconfig:
    """Merge files. The first to set a name or the current context wins. Missing files are skipped unless all are."""
    present = [path for path in paths if os.path.exists(path)]
    if not present:
        raise InputError(f"There is no kubeconfig at {', '.join(map(str, paths)) or 'any path'}. Check the path.")
    merged = Kubeconfig()
    for path in present:
        config = parse(read_input(path, _OWN_FILE_LIMIT), str(path), _OWN_FILE_LIMIT)
        _anchor_paths(config, path.absolute().parent)
        merged.clusters += config.clusters
        merged.users += config.users
        merged.contexts += config.contexts
        merged.current_context = merged.current_context or config.current_context
    return merged


def choose(config: Kubeconfig, name: str | None) -> ChosenContext:
    contexts = [(entry.name, entry.context) for entry in config.contexts]
    name = name or config.current_context
    if not name:
        if len(contexts) != 1:
            raise InputError(f"The kubeconfig sets no current-context. It has: {_names(contexts)}.")
        name = contexts[0][0]
    context = _find("context", name, contexts)
    cluster = _find("cluster", context.cluster, [(entry.name, entry.cluster) for entry in config.clusters])
    users = [(entry.name, entry.user) for entry in config.users]
    return ChosenContext(name, context, cluster, _find("user", context.user, users) if context.user else User())


def only(chosen: ChosenContext) -> Kubeconfig:
    context = chosen.context
    return Kubeconfig(
        clusters=[NamedCluster(context.cluster, replace(chosen.cluster, extensions=()))],
        users=[NamedUser(context.user, chosen.user)] if context.user else [],
        contexts=[NamedContext(chosen.name, context)],
        current_context=chosen.name,
    )


def _find(what: str, name: str, entries: list[tuple[str, V]]) -> V:
    for candidate, entry in entries:
        if candidate == name:
            return entry
    raise InputError(f"The kubeconfig has no {what} named {quoted(name, 100)}. It has: {_names(entries)}.")


def _names(entries: list[tuple[str, V]]) -> str:
    names = [quoted(name, 100) for name in dict(entries)]
    return first_few(names, 10) or "none"


def _anchor_paths(config: Kubeconfig, folder: Path) -> None:
    """Make each relative path absolute, from the folder of the file that holds it."""

    def anchored(path: str) -> str:
        return path and str(folder / path)

    for cluster in (entry.cluster for entry in config.clusters):
        cluster.certificate_authority = anchored(cluster.certificate_authority)
    for user in (entry.user for entry in config.users):
        user.client_certificate = anchored(user.client_certificate)
        user.client_key = anchored(user.client_key)
        user.token_file = anchored(user.token_file)
        if user.exec and "/" in user.exec.command:  # a bare name is looked up in PATH
            user.exec.command = anchored(user.exec.command)


def _without_nulls(value: Any) -> Any:
    """Drop the `null` values that kubectl writes for what is not set."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value
