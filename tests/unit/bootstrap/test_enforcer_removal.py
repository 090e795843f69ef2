"""Every clean-up that removes a node also removes its network policy enforcer, whose key could read the cluster."""

import pytest

from hostward.api.hosts import HostWipe
from hostward.api.machines import Adopted
from hostward.bootstrap import tasks
from hostward.wire.network_policy import FOLDER, KEY_FILE, REMOVAL, UNIT
from tests.support.chroot_sandbox import ChrootSandbox

pytestmark = pytest.mark.integration


@pytest.mark.parametrize(
    "how",
    [{"on_default_network": True}, {"adopted": Adopted(distribution="kubeadm")}, {"wipe": HostWipe.NODE_AND_VOLUMES}],
)
def test_the_unit_the_key_and_the_tables_go_and_a_second_run_changes_nothing(tmp_path, how):
    root, files = ChrootSandbox(tmp_path), (f"{FOLDER}/{KEY_FILE}", f"/etc/systemd/system/{UNIT}")
    root.write(dict.fromkeys(files, ""))
    root.program("systemctl", ":")
    root.program("nft", "cat >>/given-to-nft")
    (script,) = (step.run.script for step in tasks.clean_up(**how).steps if "enforcer" in step.name)
    assert [root.run(script), root.run(script)] == [(0, "")] * 2
    assert ([root.path(name).exists() for name in files], root.path("/given-to-nft").read_text()) == (
        [False] * 2,
        REMOVAL,
    )
