"""The chapters in which a hub fails."""

import re
import shlex
import signal
import time

from hostward.api.names import SYSTEM_NAMESPACE
from hostward.base.errors import HostwardError
from hostward.lab.demo.session import JOIN, DemoSession
from hostward.lab.hosts import Host
from hostward.lab.processes import wait_for
from hostward.lab.service import Service

_LEASE = ("-n", SYSTEM_NAMESPACE, "lease/hub-leader")
_HOLDER = "jsonpath={.spec.holderIdentity}"
_SECOND = "second"
_TWO_ATTEMPTS = 5
"""Seconds in which a hub that does not lead looks at the lease twice."""


def kill_the_hub(stage: DemoSession) -> None:
    host = Host(stage.folder, stage.hosts[0])
    read_log = ["journalctl", "--unit=hostward-agent", "--output=cat", "--no-pager"]

    def log() -> str:
        return str(host.run(read_log, capture_output=True, text=True, check=True).stdout)

    earlier = len(log())
    stage.say(f"{host.name} is the only free host, so the next machine gets it. A stalled mirror holds its install up.")
    create = ("machine", "create", "second", *JOIN)
    stage.command("kill -STOP $MIRROR")
    with Service(stage.folder, "mirror").frozen():
        stage.hostward(*create, "--no-wait")
        begun = wait_for(
            lambda: re.search(r"Task (\S+), step (\d+) of (\d+): download", log()[earlier:]), "no download has begun."
        )
        task, steps = begun[1], int(begun[3])
        stage.say(f"The install is at step {begun[2]} of {steps}. Kill the hub, and its store with it.")
        stage.command("kill -9 $HUB; kill -CONT $MIRROR")
        stage.hub.service.stop(signal.SIGKILL)
        if f"{task} ended" in log():
            raise HostwardError("The install ended before the hub was killed.")
    stage.say("The host finishes by itself.")
    wait_for(lambda: f"{task} ended: succeeded" in log(), f"{host.name} has not finished its install.", timeout=300)
    stage.kubectl("get", "nodes")
    stage.say("Start the hub again. The host reports what it has done.")
    stage.command("hostward hub --data-dir hub &")
    stage.hub.start()
    stage.hostward(*create)
    stage.on_host(host.name, *read_log, f"--grep={task}")
    if re.findall(rf"{re.escape(task)}, step (\d+) of", log()) != [str(number + 1) for number in range(steps)]:
        raise HostwardError(f"Not each step of the install ran exactly once. The log of {host.name} is above.")
    stage.say(f"Each of the {steps} steps ran once.")
    stage.greet("hello-again", host.name)
    stage.hostward("machine", "list")


def freeze_the_leader(stage: DemoSession) -> None:
    node, first = stage.hosts[0], stage.hub.service

    def leader() -> str:
        return stage.look_in_store("get", *_LEASE, "-o", _HOLDER)

    stage.say("Hubs can share a store, and one leads. The lab has no load balancer, so its hosts dial only the first.")
    second = stage.hub.start_replica(_SECOND, lambda words: stage.command(f"hostward {shlex.join(words)} &"))
    stage.hub_kubectl("get", *_LEASE)
    stage.say("Freeze the leader, as a stalled machine would be. Its store goes on. The other waits out the lease.")
    stage.command("kill -STOP $HUB")
    with first.frozen():
        earlier = len(first.log.read_bytes())
        wait_for(lambda: leader().startswith(_SECOND), "the second hub does not lead.", timeout=60)
        stage.hub_kubectl("get", *_LEASE)
        stage.say("The new leader does the work.")
        stage.hostward("maintenance", "start", node, "--reason", "New disk", "--notice-period", "0s", "--yes")
        stage.command("kill -CONT $HUB")
    lost = wait_for(
        lambda: re.search(rb'Lost the lease [^"\n]*', first.log.read_bytes()[earlier:]), "the first hub still leads."
    )
    stage.say(f"The first wakes, and stops its controllers. Its log says: {lost[0].decode()}")
    time.sleep(_TWO_ATTEMPTS)
    if not leader().startswith(_SECOND):
        raise HostwardError("The first hub has taken the lease from one that lives.")
    stage.say("It leaves the lease to the second, and leads again when that has gone.")
    stage.command("kill $SECOND_HUB")
    second.stop()
    stage.hostward("maintenance", "end", node)
    stage.hub_kubectl("get", *_LEASE)
    stage.hostward("status")
    stage.say("`make sweep` tries six kinds of fault at every write, and `make bench` runs a hub with 10,000 hosts.")
