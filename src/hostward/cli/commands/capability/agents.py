"""The commands that install a cluster's agent, and that revoke it."""

import sys
from typing import Annotated

import msgspec
from typer import Option

from hostward.base.clock import now
from hostward.base.errors import InputError
from hostward.base.text import quoted
from hostward.cli import output
from hostward.cli.hub_port import call_hub
from hostward.cli.options import DryRun, Format, Output, Yes, confirm
from hostward.cli.shared.nodes import Cluster, choose_cluster
from hostward.cli.store import Store
from hostward.cluster.capabilities import DESCRIPTIONS
from hostward.hub.features.capabilities import actions, installer
from hostward.hub.features.capabilities.messages import DetailsList, Installer, InstallerRequest
from hostward.hub.runtime.addresses import LOOPBACK


async def manifest(
    store: Store,
    cluster: Cluster = None,
    image: Annotated[str, Option(envvar="HOSTWARD_IMAGE", help="An image that has `hostward`.")] = "",
    token_only: Annotated[
        bool, Option("--token-only", help="Print just the token, for an agent that runs beside the cluster.")
    ] = False,
    ttl: Annotated[str, Option(metavar="DURATION", help="How long the token works.")] = "24h",
    dry_run: DryRun = False,
    form: Output = Format.TEXT,
) -> None:
    """Print what installs a cluster's agent, for kubectl apply. With -o json: {"manifest", "token", "expiresAt"}."""
    found = await choose_cluster(store, cluster)
    # A dry run needs no image, because its output is also what `kubectl delete` takes to remove an agent.
    if not (image or token_only or dry_run or form is Format.JSON):
        raise InputError("Say which image the agent runs: --image REGISTRY/hostward:VERSION")
    request = _installer_request(image, ttl)
    lifetime = installer.lifetime_of(request)
    await actions.check_installer(store.client, found)
    if dry_run:
        await call_hub(store, "GET", "/v1/capabilities", DetailsList)  # the real run needs the hub to answer
        made = Installer(installer.manifest_text(DESCRIPTIONS, "TOKEN", request.image), "TOKEN", now() + lifetime)
    else:
        path = f"/v1/namespaces/{found.namespace}/clusters/{found.name}/installer"
        made = await call_hub(store, "POST", path, Installer, request)
    if not token_only and (await store.hub()).host == LOOPBACK:
        output.warn("The hub is on loopback, where no pod can reach it. Restart it with --advertise ADDRESS.")
    if form is Format.JSON:
        return output.document(made, form)
    if found.spec.agent_key and not dry_run:
        print("The cluster has an agent. One that enrols with this token takes its place.", file=sys.stderr)
    return print(made.token if token_only else made.manifest.rstrip())


async def revoke_agent(store: Store, cluster: Cluster = None, dry_run: DryRun = False, yes: Yes = False) -> None:
    """Refuse the key of a cluster's agent, and cut its connection."""
    found = await choose_cluster(store, cluster)
    effect = "What it runs goes on until you delete it from the cluster."
    if not found.spec.agent_key:
        return output.say(f"The cluster {found.name} has no agent.")
    confirm(f"Revoke the agent of the cluster {found.name}? {effect}", yes or dry_run)
    await actions.revoke_agent(store.client, found)
    return output.say(f"{'Would revoke' if dry_run else 'Revoked'} the agent of the cluster {found.name}. {effect}")


def _installer_request(image: str, ttl: str) -> InstallerRequest:
    try:
        request = msgspec.convert({"image": image.strip()}, InstallerRequest)
    except msgspec.ValidationError:
        raise InputError(f"{quoted(image)} is not the name of an image.") from None
    try:
        return msgspec.convert({"image": request.image, "ttl": ttl}, InstallerRequest)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
