"""The options by which a program that runs in or beside a workload cluster finds that cluster."""

import logging
import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from hostward.base.errors import InputError
from hostward.base.net import clean_host
from hostward.cli import paths
from hostward.cli.shared.server_process import allow_many_connections

if TYPE_CHECKING:
    from hostward.kube.access import Access

LOOPBACK = "127.0.0.1"
LINGER_IN_POD = "5s"

Kubeconfig = Annotated[
    Path | None, Option(help="The cluster. Default: $KUBECONFIG, a pod's service account, or ~/.kube/config.")
]
KubeContext = Annotated[str | None, Option(help="The kubeconfig's context.")]
Bind = Annotated[
    str | None, Option(metavar="IP", help="Default: loopback; with a pod's service account, every address.")
]
Debug = Annotated[bool, Option("--debug", help="Log more.")]


def runs_as_pod(kubeconfig: Path | None, context: str | None) -> bool:
    return in_pod() and not (kubeconfig or context or os.environ.get("KUBECONFIG"))


def listening_address(bind: str | None, as_pod: bool) -> str:
    if bind:
        return clean_host(bind)
    return "" if as_pod else LOOPBACK


def prepare_to_serve(debug: bool) -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.DEBUG if debug else None)
    logging.getLogger("hostward").setLevel(logging.DEBUG if debug else logging.INFO)
    allow_many_connections()


def in_pod() -> bool:
    return bool(os.environ.get("KUBERNETES_SERVICE_HOST"))


def access_to(kubeconfig: Path | None, context: str | None, as_pod: bool) -> "Access":
    from hostward.kube import config

    if as_pod:
        return config.in_cluster(os.environ)
    listed = paths.named_kubeconfigs()
    usual = Path.home() / ".kube/config"
    if not (kubeconfig or listed or usual.exists()):
        raise InputError("There is no cluster to watch: this is no pod, and has no kubeconfig. Give --kubeconfig.")
    return config.load_kubeconfig([kubeconfig] if kubeconfig else listed or [usual], context, os.environ)
