"""Objects that the schemas of 0.1.0 let into the store, and that cannot be read."""

import contextlib
import json

import pytest

from hostward.api import admission, crds, nesting_policy
from hostward.api.capabilities import ClusterCapability
from hostward.api.meta import ObjectMeta
from hostward.api.names import SYSTEM_NAMESPACE
from hostward.api.tokens import JoinToken
from hostward.api.users import HostUser, HostUserSpec
from hostward.base.clock import now
from hostward.base.json_text import NESTING_LIMIT
from hostward.kube.errors import Invalid
from hostward.wire import link_pb2 as pb
from tests.api.hub.test_restored_hub import back_up, come_back, scenario  # noqa: F401
from tests.api.kube.parts import CRD
from tests.support.ssh_keys import Key
from tests.support.waiting import eventually

WITH_A_COMMA = "2040-01-31T18:00:00,123456789+00:00"


async def store_capability(site, name, levels, **params):
    """As text, since Python's own encoder cannot go that deep."""
    kind, spec = ClusterCapability.KIND, {"cluster": "edge", "capability": "topology", "config": "CONFIG"}
    text = json.dumps({"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}, "spec": spec})
    config = '{"a":' + "[" * (levels - 1) + "]" * (levels - 1) + "}"
    return await site.client.request(
        "POST", kind.path(site.team), text.replace('"CONFIG"', config).encode(), params=params
    )


async def once_accepted(write):
    """The API server takes a moment to go by a changed schema or policy."""

    async def attempt():
        with contextlib.suppress(Invalid):
            return await write()

    return await eventually(attempt)


async def once_refused(write):
    async def attempt():
        try:
            await write()
        except Invalid as error:
            return str(error)

    return await eventually(attempt)


async def set_time_as_before(site, *resources):
    """Write `expiresAt` under the schema of 0.1.0, and then put today's back."""
    for each in resources:
        loose, path = crds.definition(type(each)), f"{each.KIND.path(each.namespace)}/{each.name}"
        spec = loose["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
        del spec["properties"]["expiresAt"]["pattern"]

        def write(time, path=path, **params):
            changes, merge = {"spec": {"expiresAt": time}}, "application/merge-patch+json"
            return site.client.request("PATCH", path, changes, params=params, content_type=merge)

        await site.client.apply(loose, CRD)
        await once_accepted(lambda: write(WITH_A_COMMA))
        await site.client.apply(crds.definition(type(each)), CRD)
        await once_refused(lambda: write(WITH_A_COMMA.replace("2040", "2041"), dryRun="All"))


async def test_the_store_refuses_a_time_with_a_comma_and_a_config_that_is_nested_too_deeply(site):
    user = await site.client.create(HostUser(metadata=site.meta("dana"), spec=HostUserSpec(login="dana")))
    with pytest.raises(Invalid, match=r"spec\.expiresAt"):
        await site.client.patch(user, {"spec": {"expiresAt": WITH_A_COMMA}}, checked=False)
    refusal = await once_refused(lambda: store_capability(site, "deep", NESTING_LIMIT + 1, dryRun="All"))
    assert f"spec.config has more than {NESTING_LIMIT} levels" in refusal
    await store_capability(site, "deepest", NESTING_LIMIT)
    stored = await site.get(ClusterCapability, "deepest")
    assert stored.metadata.unreadable == ()
    await site.client.delete(stored)


@pytest.mark.extended
async def test_an_unreadable_object_is_flagged_alone_grants_nothing_and_can_be_mended_deleted_and_restored(scenario):  # noqa: F811
    site = scenario.site
    simulated, token = await scenario.node("bastion", labels={"is": "bastion"}), await site.token()
    for name in ("fine", "mended", "revoked", "deleted"):
        await scenario.user(name, "is=bastion")
    admin = HostUser(
        metadata=ObjectMeta(name="admin", namespace=SYSTEM_NAMESPACE),
        spec=HostUserSpec(login="admin", keys=(Key().line,)),
    )
    users = [await site.get(HostUser, name) for name in ("mended", "revoked", "deleted")]
    await set_time_as_before(site, *users, await site.client.create(admin), await site.get(JoinToken, token.name))
    _, binding = nesting_policy.manifests()
    await site.client.request("DELETE", f"{admission.BINDING.path()}/{binding['metadata']['name']}")
    await once_accepted(lambda: store_capability(site, "deep", 2000))
    await site.client.apply(binding, admission.BINDING)

    await eventually(lambda: simulated.logins == {"fine"})
    assert (await site.simulate(token).refusal()).reason == pb.Refusal.TOKEN_EXPIRED
    await site.reaches(HostUser, "mended", "Unreadable")
    groups = (await site.cli("status", "-o", "json")).json()["groups"]
    flagged = {each["name"] for group in groups if group["state"] == "unreadable" for each in group["subjects"]}
    assert flagged == {"mended", "revoked", "deleted", "deep"}
    why = (await site.cli("why", "user/mended")).out
    assert ("spec.expiresAt" in why, "kubectl edit hostusers.hostward.dev mended" in why) == (True, True)
    listed = await site.cli("user", "list")
    assert (listed.code, "fine" in listed.out, listed.err.count("spec.expiresAt")) == (0, True, 3)
    assert [row["login"] for row in (await site.cli("user", "audit", "-o", "json")).json()] == ["fine"]

    assert "--expires" in (await site.cli("user", "add", "mended", "--sudo")).error(2)
    assert (await site.cli("user", "add", "mended", "--expires", "never")).code == 0
    assert simulated.logins == {"fine", "mended"}
    assert (await site.cli("user", "revoke", "revoked")).code == 0
    await site.client.delete(await site.get(HostUser, "deleted"))
    for name in ("revoked", "deleted"):
        await site.gone(HostUser, name)

    await back_up(scenario)
    await site.client.delete(await site.get(ClusterCapability, "deep"))
    await site.gone(ClusterCapability, "deep")
    assert "HostUser hostward-system/admin" in await come_back(scenario, "--none-revoked")
    restored = await site.client.get(HostUser, "admin", SYSTEM_NAMESPACE)
    assert (restored.metadata.unreadable, restored.spec.keys) == ((), admin.spec.keys)
    assert restored.spec.expires_at < now()
    assert (await scenario.held())["capability", "deep"] == "FieldLeftOut"
