"""Many enrolment requests at one token, with no gateway in between."""

import asyncio
import secrets

import pytest

from hostward.api.hosts import Host, HostSpec
from hostward.api.meta import ObjectMeta
from hostward.api.tokens import JoinToken
from hostward.hub.features.enrolment.token_uses import EnrolmentRequest, TokenUseCounter
from hostward.hub.gateway.protocols import AgentRefused
from hostward.wire import link_pb2 as pb


def enrolment_request(site, secret):
    return EnrolmentRequest(site.simulate().stored_key, secrets.token_hex(16), [f"h{secrets.token_hex(6)}"], secret)


async def test_requests_share_writes_though_the_first_leaves_and_one_has_a_wrong_secret(site):
    token, counter = await site.token(uses=38), TokenUseCounter(site.client, lambda _: False)
    applicants = [enrolment_request(site, "guess" if number == 1 else token.secret) for number in range(42)]
    first, *rest = (asyncio.create_task(counter.count(token.name, each)) for each in applicants)
    await asyncio.sleep(0)
    first.cancel()
    wrong, *counted, late, later = await asyncio.gather(*rest, return_exceptions=True)

    assert wrong.refusal.reason == pb.Refusal.BAD_TOKEN
    assert late.refusal.reason == later.refusal.reason == pb.Refusal.TOKEN_SPENT
    assert all(isinstance(each, JoinToken) for each in counted)
    stored = await site.get(JoinToken, token.name)
    assert (stored.spec.used, stored.spec.reserved) == (38, tuple(each.fingerprint for each in applicants[2:40]))
    assert stored.metadata.generation == 3


async def test_a_key_that_asks_again_as_its_reservation_ends_gets_its_host_and_nothing_once_that_is_gone(site):
    token, counter = await site.token(), TokenUseCounter(site.client, lambda _: False)
    asking = enrolment_request(site, token.secret)
    await counter.count(token.name, asking)
    host = await site.client.create(
        Host(metadata=ObjectMeta(name=asking.names[0]), spec=HostSpec(public_key=asking.key))
    )
    _, found = await asyncio.gather(
        counter.end_reservation(token.name, asking.fingerprint), counter.count(token.name, asking)
    )
    assert found.metadata.uid == host.metadata.uid

    await site.client.delete(host)
    await site.gone(Host, host.name)
    with pytest.raises(AgentRefused, match="is spent"):
        await counter.count(token.name, asking)
