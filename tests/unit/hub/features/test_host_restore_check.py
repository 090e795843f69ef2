"""After a restore, a host does not go back to a team with what another team may have left on it since."""

import pytest

from hostward.api.holds import Expected, HoldReason, unheard
from hostward.api.host_facts import Facts, Findings
from hostward.api.hosts import Host, HostSpec, HostStatus, Kept
from hostward.api.meta import ObjectMeta
from hostward.hub.features.enrolment.restore_check import updated_hold
from hostward.wire import link_pb2 as pb


@pytest.mark.parametrize(
    ("shown", "reason"),
    [
        (pb.Findings(volumes=["/data"]), None),
        (pb.Findings(), None),
        (pb.Findings(volumes=["/data", "/other"]), HoldReason.INSTALLED_SINCE),
        (pb.Findings(node=["/etc/kubernetes/kubelet.conf"]), HoldReason.INSTALLED_SINCE),
    ],
)
def test_a_kept_host_is_held_if_it_shows_more_than_the_backup_knows(shown, reason):
    spec = HostSpec(approved=True, kept=Kept(team="shop", findings=Findings(volumes=("/data",))))
    host = Host(metadata=ObjectMeta(name="h"), spec=spec, status=HostStatus(facts=Facts(findings=Findings())))
    proof = pb.Proof(facts=pb.Facts(findings=shown))
    hold = updated_hold(host, unheard(Expected(claim="", accounts="")), proof, is_dhcp_host=False)
    assert (hold and hold.reason) == reason
