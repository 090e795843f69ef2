"""Copies the hub's CA from a Secret that someone else manages, for `hostward hub --ca-secret`.

The CA is copied only once. Agents trust that exact certificate, and cert-manager replaces the one in its Secret.
"""

import contextlib
import logging
from datetime import timedelta

from hostward.api.core import Secret
from hostward.api.meta import ObjectMeta
from hostward.api.names import CA_SECRET, SYSTEM_NAMESPACE
from hostward.base import certs
from hostward.base.clock import now
from hostward.base.errors import HostwardError, InputError
from hostward.hub.runtime.store_setup import has_enrolled_agents, read_address, stored_authority
from hostward.kube.access import Access
from hostward.kube.client import Client
from hostward.kube.errors import AlreadyExists

log = logging.getLogger(__name__)

COPIED_FROM = "hostward.dev/copied-from"
_SHORT_LIFE = timedelta(days=5 * 365)


async def import_authority(access: Access, name: str) -> None:
    """Copy the CA from the named Secret unless the hub has it already, and warn if it expires within five years."""
    async with Client(access) as client:
        authority = await _copy_once(client, name)
    if (end := certs.expiry(authority)) < now() + _SHORT_LIFE:
        log.warning("The hub's CA ends on %s. From then on no agent connects, until its host enrols again.", end.date())


async def _copy_once(client: Client, name: str) -> certs.KeyPair:
    published = await read_address(client)  # first, or another replica could make it and the CA between the reads
    has_agents = await has_enrolled_agents(client)
    own = await client.get(Secret, CA_SECRET, SYSTEM_NAMESPACE)
    given = await client.get(Secret, name, SYSTEM_NAMESPACE)
    if own and own.metadata.annotations.get(COPIED_FROM) == name:
        copied = _pair(own)
        if given is None or copied.certificate.strip() not in given.data.get("tls.crt", b""):
            log.info("The Secret %s has changed. The hub keeps its copy, %s, which its hosts trust.", name, CA_SECRET)
        return copied
    if given is None:
        raise HostwardError(f"There is no Secret {SYSTEM_NAMESPACE}/{name} for the hub's CA. Make it, and start again.")
    try:
        pair = certs.checked_authority(_pair(given), now())
    except ValueError as error:
        raise InputError(f"The Secret {given.key} cannot be the hub's CA: {error}.") from None
    if has_agents and not (own or published):  # whoever keeps the given Secret may have made it anew
        await stored_authority(client)
    trusted = pair.certificate
    if own:
        trusted = _pair(own).certificate
    elif published:
        trusted = published.ca.encode()
    if trusted.split() != pair.certificate.split():
        raise InputError(
            f"This hub has another CA than the one in {given.key}, and enrolled hosts trust no other. Leave out "
            "--ca-secret; or start a hub on an empty store, and enrol every host again."
        )
    if own is None:
        metadata = ObjectMeta(name=CA_SECRET, namespace=SYSTEM_NAMESPACE, annotations={COPIED_FROM: name})
        data = {"tls.crt": pair.certificate, "tls.key": pair.key}
        with contextlib.suppress(AlreadyExists):
            await client.create(Secret(metadata=metadata, type="kubernetes.io/tls", data=data))
    elif name != CA_SECRET:  # as after a restore: from now on, a renewal of the original must not stop the hub
        await client.patch(own, {"metadata": {"annotations": {COPIED_FROM: name}}}, checked=False)
    return pair


def _pair(secret: Secret) -> certs.KeyPair:
    if not {"tls.crt", "tls.key"} <= secret.data.keys():
        raise InputError(f"The Secret {secret.key} needs the keys tls.crt and tls.key.")
    return certs.KeyPair(secret.data["tls.crt"], secret.data["tls.key"])
