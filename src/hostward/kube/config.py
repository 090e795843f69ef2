"""Makes an `Access` from the user's kubeconfig, a pod's service account, or a kubeconfig that a team supplied."""

import base64
import contextlib
import dataclasses
import ipaddress
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from urllib.parse import quote, urlsplit

import msgspec
import yaml

from hostward.base.errors import InputError
from hostward.base.files import read_input
from hostward.base.net import clean_host, host_port
from hostward.base.text import exact_size
from hostward.kube import kubeconfig
from hostward.kube.access import Access, Credentials, ExecPlugin
from hostward.kube.address_guard import is_blocked_address
from hostward.kube.tls import tls_context

__all__ = ["Access", "in_cluster", "load_kubeconfig", "parse_untrusted_kubeconfig", "self_contained"]

LIMIT = 2**20
SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
_EXEC_VERSIONS = ("client.authentication.k8s.io/v1", "client.authentication.k8s.io/v1beta1")


def load_kubeconfig(
    paths: Sequence[Path], context: str | None = None, environ: Mapping[str, str] = MappingProxyType({})
) -> Access:
    """Read the user's own files. `environ` is an exec plugin's environment, and may name a proxy."""
    access = _access(kubeconfig.choose(kubeconfig.merge(paths), context), environ)
    proxy = access.proxy_url or _proxy_for(access.server, environ)
    if proxy and not proxy.lower().startswith(("http://", "https://")):
        raise InputError("Only an http:// or https:// proxy is supported. Check `proxy-url` and HTTPS_PROXY.")
    return dataclasses.replace(access, proxy_url=proxy)


def in_cluster(environ: Mapping[str, str], root: Path = SERVICE_ACCOUNT) -> Access:
    """Use a pod's service account, whose files are in the folder `root`."""
    host, port = environ.get("KUBERNETES_SERVICE_HOST"), environ.get("KUBERNETES_SERVICE_PORT", "")
    if not host or not port.isdecimal():
        raise InputError("This is not a pod: KUBERNETES_SERVICE_HOST or its port is not set. Give a kubeconfig.")
    namespace = read_input(root / "namespace", LIMIT).decode().strip() if (root / "namespace").exists() else ""
    return Access(
        server=f"https://{host_port(host, int(port))}",
        namespace=namespace or "default",
        authority=read_input(root / "ca.crt", LIMIT),
        credentials=Credentials(token=root / "token"),
    )


def parse_untrusted_kubeconfig(data: bytes) -> Access:
    """Read a kubeconfig that a team supplied. Nothing in it can make this process run a program or read a file."""
    if len(data) > LIMIT:
        raise InputError(f"The kubeconfig is larger than the limit of {exact_size(LIMIT)}.")
    config = kubeconfig.parse(data, "The kubeconfig", LIMIT)
    _refuse_programs_and_files(config)
    access = _access(kubeconfig.choose(config, None), {})
    server = urlsplit(access.server)
    if server.scheme != "https":
        raise InputError("The kubeconfig's `server` must be an https:// address.")
    if is_blocked_address(server.hostname or ""):
        raise InputError("The kubeconfig's `server` is a link-local or metadata address, which is refused.")
    return dataclasses.replace(access, untrusted=True)


def self_contained(paths: Sequence[Path], context: str | None = None) -> bytes:
    """Write one context as a kubeconfig of its own. Paths and plugins stay, so that a refusal can name them."""
    config = kubeconfig.only(kubeconfig.choose(kubeconfig.merge(paths), context))
    return yaml.safe_dump({"apiVersion": "v1", "kind": "Config", **msgspec.to_builtins(config)}).encode()


def _refuse_programs_and_files(config: kubeconfig.Kubeconfig) -> None:
    program = "The hub runs no program for a cluster: give a token or a client certificate."
    path = "The hub reads no file for a cluster: embed it with `kubectl config view --minify --flatten`."
    found: list[tuple[str, object, str]] = []
    for user in (entry.user for entry in config.users):
        found += [
            ("exec", user.exec is not None, program),
            ("auth-provider", user.auth_provider is not None, program),
            ("client-certificate", user.client_certificate, path),
            ("client-key", user.client_key, path),
            ("tokenFile", user.token_file, "The hub reads no file for a cluster: put the token in `token`."),
        ]
    for cluster in (entry.cluster for entry in config.clusters):
        found += [
            ("certificate-authority", cluster.certificate_authority, path),
            ("proxy-url", cluster.proxy_url, "Give an address that the hub can reach directly."),
        ]
    refused = {f"`{name}`": advice for name, present, advice in found if present}
    if refused:
        advice = " ".join(dict.fromkeys(refused.values()))
        raise InputError(f"A workload cluster's kubeconfig may not use {', '.join(refused)}. {advice}")


def _access(chosen: kubeconfig.ChosenContext, environ: Mapping[str, str]) -> Access:
    cluster, user = chosen.cluster, chosen.user
    if user.auth_provider is not None:
        raise InputError("The kubeconfig uses `auth-provider`, which is not supported. Use an `exec` plugin.")
    source = _source("certificate-authority", cluster.certificate_authority_data, cluster.certificate_authority)
    authority = read_input(source, LIMIT) if isinstance(source, Path) else source
    if authority and cluster.insecure_skip_tls_verify:
        raise InputError("The kubeconfig has both a certificate authority and `insecure-skip-tls-verify`. Keep one.")
    certificate = _source("client-certificate", user.client_certificate_data, user.client_certificate)
    key = _source("client-key", user.client_key_data, user.client_key)
    if bool(certificate) != bool(key):
        raise InputError("The kubeconfig needs both a client certificate and its key, or neither.")
    token = Path(user.token_file) if user.token_file else user.token.strip().encode()
    basic = f"{user.username}:{user.password}" if user.username else ""
    plugin = None
    if user.exec and not (certificate or token or basic):  # as in kubectl, a credential in the file wins
        plugin = _plugin(user.exec, cluster, authority, environ)
    if isinstance(certificate, bytes) and isinstance(key, bytes) and (authority or certificate):
        tls_context(authority, certificate, key, insecure=not authority)  # fail now, not at the first request
    return Access(
        server=_server(cluster.server),
        namespace=chosen.context.namespace or "default",
        authority=authority,
        insecure=cluster.insecure_skip_tls_verify,
        tls_server_name=_server_name(cluster.tls_server_name),
        proxy_url=cluster.proxy_url,
        credentials=Credentials(certificate, key, token, basic, plugin),
        impersonation=_impersonation(user),
    )


def _server(text: str) -> str:
    text = text.strip()
    text = text if "://" in text else f"https://{text}"
    with contextlib.suppress(ValueError):
        url = urlsplit(text)
        plain = text.isascii() and text.isprintable() and not set(text) & set("@?# \\")
        if plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            return url.geturl().rstrip("/")
    raise InputError("The kubeconfig's `server` is not an address such as https://10.0.0.5:6443.")


def _server_name(text: str) -> str:
    try:
        return text and clean_host(text)
    except InputError:
        raise InputError("The kubeconfig's `tls-server-name` is not a host name or an IP address.") from None


def _source(name: str, data: str, path: str) -> bytes | Path:
    if not data:
        return Path(path) if path else b""
    try:
        return base64.b64decode("".join(data.split()), validate=True)
    except ValueError:
        hint = "If it came from `kubectl config view`, add --raw."
        raise InputError(f"The kubeconfig's `{name}-data` is not base64. {hint}") from None


def _plugin(
    plugin: kubeconfig.Exec, cluster: kubeconfig.Cluster, authority: bytes, environ: Mapping[str, str]
) -> ExecPlugin:
    if plugin.api_version not in _EXEC_VERSIONS or not plugin.command:
        raise InputError(f"The kubeconfig's `exec` needs a `command` and the apiVersion {' or '.join(_EXEC_VERSIONS)}.")
    extensions = {entry.name: entry.extension for entry in cluster.extensions}
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": authority,
        "proxy-url": cluster.proxy_url,
        "config": extensions.get("client.authentication.k8s.io/exec"),
    }
    info = {name: value for name, value in info.items() if value}
    return ExecPlugin(
        api_version=plugin.api_version,
        command=plugin.command,
        args=plugin.args,
        environ=(*environ.items(), *((variable.name, variable.value) for variable in plugin.env)),
        interactive_mode=plugin.interactive_mode,
        install_hint=" ".join(plugin.install_hint.split()),
        cluster_info=msgspec.json.encode(info) if plugin.provide_cluster_info else b"",
    )


def _impersonation(user: kubeconfig.User) -> tuple[tuple[str, str], ...]:
    headers = [("Impersonate-User", user.as_user), ("Impersonate-Uid", user.as_uid)]
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for name, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(name, safe='')}", value) for value in values]
    return tuple((name, value) for name, value in headers if value)


def _proxy_for(server: str, environ: Mapping[str, str]) -> str:
    """Apply HTTPS_PROXY and NO_PROXY as Go does: names match with their subdomains, and addresses by network."""
    url = urlsplit(server)
    host = url.hostname or ""
    proxy = environ.get(f"{url.scheme.upper()}_PROXY") or environ.get(f"{url.scheme}_proxy")
    if not proxy:
        return ""
    exceptions = (environ.get("NO_PROXY") or environ.get("no_proxy") or "").lower().replace(" ", "").split(",")
    for entry in filter(None, ["localhost", "127.0.0.0/8", "::1", *exceptions]):
        name = entry.removesuffix(f":{url.port or 443}").lstrip("*.")
        if entry == "*" or host == name or host.endswith(f".{name}"):
            return ""
        with contextlib.suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(entry, strict=False):
                return ""
    return proxy if "://" in proxy else f"http://{proxy}"
