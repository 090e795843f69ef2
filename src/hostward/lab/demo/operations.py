"""The chapters of the demo about day-to-day operation: diagnosis, agent upgrades, backup and restore."""

import shutil
import signal

from hostward.lab import cluster
from hostward.lab.demo.session import DemoSession
from hostward.lab.processes import wait_for

_FAILING_SCRIPT = "#!/bin/sh\necho 'Cannot reach the package mirror.' >&2\nexit 1\n"
_RENAME_BUILD_SCRIPT = """\
cd /opt/hostward
other=0000000000000000
systemctl stop hostward-agent
mv "$(readlink current)" $other
ln -sfn $other current
printf $other >current/build
systemctl start hostward-agent
"""


def find_a_fault(demo: DemoSession) -> None:
    host = demo.hosts[1]
    demo.say(f"Patch {host} by a script, which will fail.")
    flags = (
        "--script",
        demo.save("patch.sh", _FAILING_SCRIPT),
        "-l",
        f"kubernetes.io/hostname={host}",
        "--name",
        "patch",
    )
    demo.hostward("upgrade", "start", *flags, "--cluster", cluster.NAME, "--notice-period", "0s", "--yes", exits=1)
    demo.say("Whoever comes in next morning starts here. Each line has its next command.")
    demo.hostward("status")
    demo.hostward("why", "patch")
    demo.hostward("host", "logs", host)
    demo.say("The dashboard shows the same, live. This link signs a browser in, once.")
    demo.hostward("dashboard")
    demo.hostward("upgrade", "skip", "patch", host)
    demo.hostward("upgrade", "delete", "patch", "--yes")


def upgrade_an_agent(demo: DemoSession) -> None:
    host = demo.hosts[1]
    demo.say(f"Every agent here is the hub's own build. So make the agent on {host} report another build.")
    demo.on_host(
        host,
        "sh",
        "-e",
        stdin=_RENAME_BUILD_SCRIPT,
        stdin_shown=f"cat {demo.save('rename-build.sh', _RENAME_BUILD_SCRIPT)}",
    )
    wait_for(lambda: demo.read("agents", "list", "--behind")["agents"], f"{host} shows no other build.", timeout=120)
    demo.hostward("agents", "list")
    demo.say("The host keeps the new agent only once that has connected. Otherwise it falls back by itself.")
    demo.hostward("agents", "upgrade", "--all")
    demo.hostward("agents", "list")


def restore(demo: DemoSession) -> None:
    demo.say("One file holds all that the hub knows. Then lose the hub, with its disk.")
    demo.hostward("backup", "manifests/hub.backup")
    demo.command("kill -9 $HUB && rm -r hub")
    demo.hub.service.stop(signal.SIGKILL)
    shutil.rmtree(demo.folder.path / "hub")
    demo.without_hub("restore", "manifests/hub.backup", "--data-dir", "hub", "--none-revoked")
    demo.command("hostward hub --data-dir hub &")
    demo.hub.start()
    demo.say("Each host dials again, and gets nothing until it has been compared with the backup.")
    wait_for(lambda: not demo.read("restore", "held"), "some hosts are still held.", timeout=180)
    demo.hostward("status")
    demo.kubectl("get", "nodes")
