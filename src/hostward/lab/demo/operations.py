"""The chapters on running a hub from day to day."""

import shutil
import signal

from hostward.lab import cluster
from hostward.lab.demo.session import DemoSession
from hostward.lab.processes import wait_for

_BREAKS = "#!/bin/sh\necho 'Cannot reach the package mirror.' >&2\nexit 1\n"
_AGES = """\
cd /opt/hostward
other=0000000000000000
systemctl stop hostward-agent
mv "$(readlink current)" $other
ln -sfn $other current
printf $other >current/build
systemctl start hostward-agent
"""


def find_a_fault(stage: DemoSession) -> None:
    host = stage.hosts[1]
    stage.say(f"Patch {host} by a script, which will fail.")
    flags = ("--script", stage.save("patch.sh", _BREAKS), "-l", f"kubernetes.io/hostname={host}", "--name", "patch")
    stage.hostward("upgrade", "start", *flags, "--cluster", cluster.NAME, "--notice-period", "0s", "--yes", exits=1)
    stage.say("Whoever comes in next morning starts here. Each line has its next command.")
    stage.hostward("status")
    stage.hostward("why", "patch")
    stage.hostward("host", "logs", host)
    stage.say("The dashboard shows the same, live. This link signs a browser in, once.")
    stage.hostward("dashboard")
    stage.hostward("upgrade", "skip", "patch", host)
    stage.hostward("upgrade", "delete", "patch", "--yes")


def upgrade_an_agent(stage: DemoSession) -> None:
    host = stage.hosts[1]
    stage.say(f"Every agent here is the hub's own build. So give that of {host} the name of another.")
    stage.on_host(host, "sh", "-e", stdin=_AGES, stdin_shown=f"cat {stage.save('rename-build.sh', _AGES)}")
    wait_for(lambda: stage.look("agents", "list", "--behind")["agents"], f"{host} shows no other build.", timeout=120)
    stage.hostward("agents", "list")
    stage.say("The host keeps the new agent only once that has connected. Otherwise it falls back by itself.")
    stage.hostward("agents", "upgrade", "--all")
    stage.hostward("agents", "list")


def restore(stage: DemoSession) -> None:
    stage.say("One file holds all that the hub knows. Then lose the hub, with its disk.")
    stage.hostward("backup", "manifests/hub.backup")
    stage.command("kill -9 $HUB && rm -r hub")
    stage.hub.service.stop(signal.SIGKILL)
    shutil.rmtree(stage.folder.path / "hub")
    stage.hubless("restore", "manifests/hub.backup", "--data-dir", "hub", "--none-revoked")
    stage.command("hostward hub --data-dir hub &")
    stage.hub.start()
    stage.say("Each host dials again, and gets nothing until it has been compared with the backup.")
    wait_for(lambda: not stage.look("restore", "held"), "some hosts are still held.", timeout=180)
    stage.hostward("status")
    stage.kubectl("get", "nodes")
