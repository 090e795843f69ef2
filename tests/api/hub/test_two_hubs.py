"""One hub lends its network to another, each with a store of its own."""

import json
import signal

import pytest

from hostward.api.hosts import Host
from hostward.api.machines import HostwardMachine
from hostward.api.networks import Network, NetworkBroker
from hostward.base.certs import new_authority
from hostward.hub.features.networks.remote import RemoteBrokerSession
from hostward.wire.broker import Code, Refusal
from tests.support.hub import Hub
from tests.support.hub_site import message_of, site_on
from tests.support.networks import define, enrol_wired, leases, leases_become, pool


@pytest.mark.extended
async def test_a_hub_borrows_a_network_and_gives_it_back(site, other_site, tmp_path):
    with Hub(tmp_path / "lender") as other:
        async with site_on(other.start()) as lender:
            await define(lender, gateway="10.20.0.1")
            simulated, _, _ = await enrol_wired(site), await site.grant(), await pool(site, 1)
            identity, file = (await site.cli("network", "identity")).out.strip(), tmp_path / "leeds.json"
            assert (await lender.cli("network", "lend", lender.team, identity, "--out", file)).code == 0
            token = json.loads(file.read_text())["token"]
            assert file.stat().st_mode & 0o777 == 0o600
            file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
            assert (await site.cli("network", "add-broker", site.team, file)).code == 0

            attach = (
                "network",
                "attach",
                "lan",
                "--pool",
                "default",
                "--broker",
                site.team,
                "--definition",
                lender.team,
            )
            await site.reaches(Host, simulated.name, "Claimed")
            attached = await site.cli(*attach)
            assert attached.code == 0, attached
            (address,), (lease,) = (await site.get(Host, simulated.name)).status.addresses, await leases(lender)
            assert (address.address, address.gateway, address.broker) == ("10.20.0.2", "10.20.0.1", site.team)
            assert lease.holder.pool == f"{identity.partition(':')[0]}.{site.team}.default"
            await pool(other_site, 0)
            assert "does not list the team" in (await other_site.cli(*attach)).err
            assert (await other_site.cli("network", "delete", "lan")).code == 0

            wrong = await site.change(
                NetworkBroker, site.team, spec={"certificate": new_authority("x").certificate.decode()}
            )
            await site.reaches(Network, "lan", "CertificateRefused")
            with pytest.raises(Refusal) as refused:
                async with RemoteBrokerSession(wrong, token, lender.team) as session:
                    await session.pools()
            assert refused.value.code is Code.CHECK_CERTIFICATE_ERROR
            assert (await site.get(Network, "lan")).has_bound("default")
            await site.cli("network", "add-broker", site.team, file)
            await site.reaches(Network, "lan", "Bound")

            # No longer trusted, it gets nothing new, and can still give back what it has.
            assert (await lender.cli("network", "unlend", lender.team, identity)).code == 0
            await enrol_wired(site)
            await site.cli("pool", "scale", "default", "2")
            assert "no longer among" in message_of(await site.reaches(Network, "lan", "NotAllowed"))
            await site.add_cluster()
            await site.machine()
            await site.reaches(HostwardMachine, "m", "WaitingForNode")
            assert (await site.cli("network", "detach", "lan", "--pool", "default")).code == 0
            await leases_become(lender, [("10.20.0.2", "Detached")], lambda each: (each.address, each.standing))
            assert (await site.cli("machine", "delete", "m", "--no-drain")).code == 0
            await leases_become(lender, [])
            await site.until(Host, simulated.name, lambda host: not host.status.addresses)

        other.stop(signal.SIGKILL)
        assert "cannot be reached" in (await site.cli("network", "delete", "lan")).err
        assert (await site.cli("network", "delete", "lan", "--force")).code == 0
        assert token not in site.hub.log + other.log
