"""Takes a host out of quarantine: by a new try at its clean-up, a release, a wipe, or keeping it for one team."""

from hostward.api.holds import hold_of
from hostward.api.host_facts import Findings
from hostward.api.host_reasons import HostEvent, HostReason
from hostward.api.hosts import Host, ReleaseRequest
from hostward.api.meta import find_condition, ready_message
from hostward.api.names import ATTEMPT, RELEASE, attempt_of, id_of, is_paused
from hostward.api.pools import HostGrant, HostPool
from hostward.api.tasks import HostTask, clean_up_key
from hostward.base.errors import InputError
from hostward.hub.features.enrolment.actions.changes import Audit, HostChange, machine_on
from hostward.kube.client import Client


async def plan_clean_up_retry(client: Client, host: Host) -> HostChange | None:
    """Plan to run a host's failed clean-up again. Gives None if no clean-up has failed."""
    key = clean_up_key(host)
    task = await client.get(HostTask, key.name, key.namespace) if host.spec.dirty else None
    if task is None or not task.failed:
        return None
    annotations = {ATTEMPT: str(attempt_of(host) + 1)}
    return HostChange(host, f"run the clean-up of {host.name} again", {"metadata": {"annotations": annotations}})


async def plan_release(client: Client, host: Host, *, clean: bool) -> HostChange | None:
    """Plan to free a quarantined host, after a clean-up or as it is. Gives None if there is nothing to release."""
    name = host.name
    await _refuse_in_use(client, host)
    is_cleaned_anyway = clean and bool(host.spec.claim_id) and not host.southbound
    is_quarantined = not is_cleaned_anyway if host.spec.dirty else host.is_kept
    if not (host.spec.pool or _is_left_over(host) or is_quarantined):
        return None
    _refuse_paused(host)
    if not clean:
        description = f"let any team take {name}, with no clean-up"
        if found := describe_findings(host.findings):
            description += f". Its next team gets {found}"
        return _request(
            host, ReleaseRequest.UNCHECKED, description, Audit(HostEvent.RELEASED, "It was released unchecked")
        )

    if not host.southbound:
        description = f"undo what is installed on {name}, and then free it unless a node, data or accounts are found"
    elif host.spec.southbound_token_hash or host.offered_by:
        description = f"have the agent of {name} run its uninstall command"
    else:
        add = f"hostward host add {name} --guid {host.spec.southbound_guid}"
        raise InputError(f"No token speaks for {name}, so its agent cannot be told to uninstall. Make one: {add}")
    return _request(host, ReleaseRequest.CLEAN, description, Audit(HostEvent.RELEASED, "It was released for cleaning"))


async def plan_wipe(client: Client, host: Host) -> HostChange | None:
    """Plan to remove a quarantined host's node and its volumes' data. Gives None if there is nothing to wipe."""
    name = host.name
    await _refuse_in_use(client, host)
    if host.southbound:
        release = f"hostward host release {name}"
        raise InputError(f"Host {name} runs Intel's agent, which cannot wipe. Do that on the host, and run: {release}")
    if not (host.is_kept or host.spec.dirty or _is_left_over(host)):
        return None
    _refuse_paused(host)
    if not host.trusted:
        raise InputError(f"Host {name} gets no work from the hub. {ready_message(host.status.conditions)}")
    description = f"remove any node from {name}, with its etcd's data and snapshots and the images that it pulled, "
    description += "and empty each hostPath and local volume that holds data, of older files too"
    if found := describe_findings(host.findings):
        description += f". Found so far: {found}"
    return _request(host, ReleaseRequest.WIPE, description, Audit(HostEvent.WIPED, "Its wipe was asked for"))


async def plan_keep(client: Client, host: Host, team: str) -> HostChange | None:
    """Plan to let one team take a host with what was found on it. Gives None if it is kept for that team already."""
    if all(grant.spec.namespace != team for grant in await client.list(HostGrant)):
        raise InputError(f"No grant lets a team {team} take hosts. See: hostward grant list")
    if host.kept_for == team:
        return None
    await _refuse_in_use(client, host)
    if host.spec.dirty or not host.is_kept:
        state = ready_message(host.status.conditions)
        raise InputError(f"Host {host.name} is not kept for anything found on it. {state}")
    return HostChange(
        host,
        f"let the team {team} take {host.name}, with {describe_findings(host.findings) or 'all that is on it'}",
        {"spec": {"kept": {"team": team}}},
        Audit(HostEvent.KEPT, f"It was kept for the team {team}"),
    )


def describe_findings(findings: Findings) -> str:
    """Word what was found on a host, as the object of a sentence. Empty if nothing was."""
    parts = []
    if findings.node:
        parts.append("the node that is on it")
    if findings.volumes:
        parts.append(f"the data in {', '.join(findings.listed_volumes)}")
    if findings.accounts:
        parts.append(f"the accounts {', '.join(findings.accounts)}")
    if findings.images:
        parts.append(f"the container images of the runtime at {', '.join(findings.images)}")
    return " and ".join(parts)


def _request(host: Host, request: ReleaseRequest, description: str, audit: Audit) -> HostChange:
    """Ask the hub for a release. It is about the install that the host reports, so that must not have changed."""
    patch = {"metadata": {"annotations": {RELEASE: request}}}
    return HostChange(host, description, patch, audit, relies_on=("footprint_claim_id",))


def _is_left_over(host: Host) -> bool:
    ready = find_condition(host.status.conditions, "Ready")
    return ready is not None and ready.reason == HostReason.LEFT_OVER


def _refuse_paused(host: Host) -> None:
    if is_paused(host):
        raise InputError(f"Host {host.name} is paused. Remove its annotation hostward.dev/paused first.")


async def _refuse_in_use(client: Client, host: Host) -> None:
    """Raise if the host is under a restore's hold, or a machine or a pool has it."""
    name = host.name
    if hold := hold_of(host):
        raise InputError(f"Host {name} is held since a restore. {hold.message}")
    if machine := await machine_on(client, host):
        delete = (
            f"hostward machine delete {machine.name} -n {machine.namespace}{' --force' if machine.deleting else ''}"
        )
        raise InputError(f"Machine {machine.key} still holds {name}. First run: {delete}")
    holder = host.spec.pool
    if holder and host.idle and not _is_left_over(host):
        pool = await client.get(HostPool, holder.name, holder.namespace)
        if pool and id_of(pool) == holder.id:
            scale = f"hostward pool scale {pool.name} COUNT -n {pool.namespace}"
            raise InputError(f"The pool {pool.key} holds {name}. A pool gives hosts back when it shrinks: {scale}")
