"""The chapters of the demo in which a hub fails."""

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


def kill_the_hub(demo: DemoSession) -> None:
    """Kill the hub during an install, and show that the host finishes it with each step run once."""
    host = Host(demo.folder, demo.hosts[0])
    read_log = ["journalctl", "--unit=hostward-agent", "--output=cat", "--no-pager"]

    def log() -> str:
        return str(host.run(read_log, capture_output=True, text=True, check=True).stdout)

    earlier = len(log())
    demo.say(f"{host.name} is the only free host, so the next machine gets it. A stalled mirror holds its install up.")
    create = ("machine", "create", "second", *JOIN)
    demo.command("kill -STOP $MIRROR")
    with Service(demo.folder, "mirror").frozen():
        demo.hostward(*create, "--no-wait")
        begun = wait_for(
            lambda: re.search(r"Task (\S+), step (\d+) of (\d+): download", log()[earlier:]), "no download has begun."
        )
        task, steps = begun[1], int(begun[3])
        demo.say(f"The install is at step {begun[2]} of {steps}. Kill the hub, and its store with it.")
        demo.command("kill -9 $HUB; kill -CONT $MIRROR")
        demo.hub.service.stop(signal.SIGKILL)
        if f"{task} ended" in log():
            raise HostwardError("The install ended before the hub was killed.")
    demo.say("The host finishes by itself.")
    wait_for(lambda: f"{task} ended: succeeded" in log(), f"{host.name} has not finished its install.", timeout=300)
    demo.kubectl("get", "nodes")
    demo.say("Start the hub again. The host reports what it has done.")
    demo.command("hostward hub --data-dir hub &")
    demo.hub.start()
    demo.hostward(*create)
    demo.on_host(host.name, *read_log, f"--grep={task}")
    if re.findall(rf"{re.escape(task)}, step (\d+) of", log()) != [str(number + 1) for number in range(steps)]:
        raise HostwardError(f"Not each step of the install ran exactly once. The log of {host.name} is above.")
    demo.say(f"Each of the {steps} steps ran once.")
    demo.run_hello_pod("hello-again", host.name)
    demo.hostward("machine", "list")


def freeze_the_leader(demo: DemoSession) -> None:
    """Freeze the leading hub, and show that a second hub takes over."""
    node, first = demo.hosts[0], demo.hub.service

    def leader() -> str:
        return demo.read_store("get", *_LEASE, "-o", _HOLDER)

    demo.say("Hubs can share a store, and one leads. The lab has no load balancer, so its hosts dial only the first.")
    second = demo.hub.start_replica(_SECOND, lambda words: demo.command(f"hostward {shlex.join(words)} &"))
    demo.hub_kubectl("get", *_LEASE)
    demo.say("Freeze the leader, as a stalled machine would be. Its store goes on. The other waits out the lease.")
    demo.command("kill -STOP $HUB")
    with first.frozen():
        earlier = len(first.log.read_bytes())
        wait_for(lambda: leader().startswith(_SECOND), "the second hub does not lead.", timeout=60)
        demo.hub_kubectl("get", *_LEASE)
        demo.say("The new leader does the work.")
        demo.hostward("maintenance", "start", node, "--reason", "New disk", "--notice-period", "0s", "--yes")
        demo.command("kill -CONT $HUB")
    lost = wait_for(
        lambda: re.search(rb'Lost the lease [^"\n]*', first.log.read_bytes()[earlier:]), "the first hub still leads."
    )
    demo.say(f"The first hub resumes, and stops its controllers. Its log says: {lost[0].decode()}")
    time.sleep(_TWO_ATTEMPTS)
    if not leader().startswith(_SECOND):
        raise HostwardError("The first hub has taken the lease from a hub that is still running.")
    demo.say("The first hub leaves the lease to the second, and leads again once the second has stopped.")
    demo.command("kill $SECOND_HUB")
    second.stop()
    demo.hostward("maintenance", "end", node)
    demo.hub_kubectl("get", *_LEASE)
    demo.hostward("status")
    demo.say("`make sweep` tries six kinds of fault at every write, and `make bench` runs a hub with 10,000 hosts.")
