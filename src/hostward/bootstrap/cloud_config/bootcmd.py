"""Compiles the `bootcmd` module: commands that run before all other modules, and again at each boot."""

from collections.abc import Iterator

from hostward.base.bounded_yaml import Map
from hostward.bootstrap.cloud_config import commands
from hostward.bootstrap.cloud_config.host_scripts import assignments, undoable
from hostward.wire.link_pb2 import Run, Step, UndoScript, WriteFile

_SCRIPT = "/usr/local/sbin/hostward-bootcmd"
_NAME = "hostward-bootcmd.service"
_UNIT = f"""\
[Unit]
Description=The bootcmd of this node's cloud-config, installed by Hostward
Wants=network-online.target
After=network-online.target
Before=kubelet.service k3s.service k3s-agent.service rke2-server.service rke2-agent.service

[Service]
Type=oneshot
RemainAfterExit=yes
TimeoutStartSec={commands.TIMEOUT_SECONDS}
ExecStart=/bin/sh {_SCRIPT}

[Install]
WantedBy=multi-user.target
"""
_ENABLE = f"""\
command -v systemctl >/dev/null || {{ echo "This host has no systemd, so bootcmd will not run again."; exit 0; }}
systemctl enable {_NAME}
"""
_DISABLE = f"""\
systemctl disable --now {_NAME} 2>/dev/null
systemctl reset-failed {_NAME} 2>/dev/null
! systemctl is-enabled --quiet {_NAME} 2>/dev/null
"""


def compile_bootcmd(document: Map, instance_id: str) -> Iterator[Step]:
    lines = commands.entries(document, "bootcmd")
    if not any(line.strip() for line in lines):
        return
    script = commands.script("bootcmd", lines, exported=assignments(INSTANCE_ID=instance_id))
    yield Step(name="bootcmd", timeout_seconds=commands.TIMEOUT_SECONDS, run=Run(script=script))
    yield _write(_SCRIPT, script, 0o700)
    unit = _write(f"/etc/systemd/system/{_NAME}", _UNIT, 0o644)
    unit.undo.add(script=UndoScript(name="the unit for bootcmd", run="systemctl daemon-reload"))
    yield unit
    yield undoable("run bootcmd at each boot", _ENABLE, "bootcmd's run at each boot", _DISABLE)


def _write(path: str, content: str, mode: int) -> Step:
    file = WriteFile(path=path, content=content.encode(), mode=mode)
    return Step(name=f"write {path}", repeatable=True, write_file=file)
