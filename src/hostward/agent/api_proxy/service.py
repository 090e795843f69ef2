"""Installs the API proxy's service, and gives it its servers.

The proxy runs from a copy of the agent's files, so a node keeps its API when the agent is replaced or removed. A new
agent makes a new copy and never restarts the proxy, which takes the new code up at its next start.
"""

import os
import shutil
import sys
from pathlib import Path

from hostward.agent import owned_files, programs, selinux, units
from hostward.agent.api_proxy import virtual_ip
from hostward.base.files import sync_directory
from hostward.wire import api_proxy as wire

_SERVERS = Path(wire.SERVERS_FILE)
_PROGRAMS = Path(wire.PROGRAM_FOLDER)
_AUTHORITY = "/etc/kubernetes/pki/ca.crt"


def apply(document: wire.Document | None) -> wire.State:
    """Make the proxy run, and bring its servers and the virtual IP up to date."""
    if document and document.servers:
        text = wire.servers_text(document)
        if _SERVERS.exists() and not owned_files.matches(_SERVERS, text, 0o644):
            owned_files.write(_SERVERS, text, 0o644)
    try:
        _run_proxy()
        if document and document.virtual_ip:
            virtual_ip.apply(document.virtual_ip)
        elif document:
            virtual_ip.remove()
    finally:
        if not _SERVERS.exists():  # a clean-up has run meanwhile
            programs.run("sh", "-c", wire.REMOVAL)
    return wire.State(document.servers if document else ())


def _run_proxy() -> None:
    agent = Path(sys.prefix)
    copy = _PROGRAMS / agent.name
    if not copy.exists():
        _copy_program(agent, copy)
    units.install(wire.UNIT, unit_text(copy / Path(sys.executable).relative_to(agent)))
    units.start(wire.UNIT)
    for older in _PROGRAMS.iterdir():
        if older != copy:
            owned_files.remove(older)


def _copy_program(agent: Path, copy: Path) -> None:
    """Copy the agent's folder so that the copy appears whole or not at all, also after a power cut."""
    _PROGRAMS.mkdir(mode=0o755, exist_ok=True)
    draft = _PROGRAMS / "new"
    owned_files.remove(draft)
    shutil.copytree(agent, draft, symlinks=True, copy_function=_link_or_copy)
    programs.run("sync", "-f", str(draft))
    draft.rename(copy)
    sync_directory(_PROGRAMS)
    selinux.relabel(copy / Path(sys.executable).relative_to(agent))


def _link_or_copy(source: str, target: str) -> None:
    """A hard link takes no space. It fails if the agent has a file system of its own."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def unit_text(python: Path) -> str:
    """Return the proxy's unit. At shutdown it stops after the kubelet, which needs the API until then."""
    return f"""\
# Kept by Hostward.
[Unit]
Description=Hostward's proxy to the cluster's API servers
Before=kubelet.service
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={python} -I -B -X utf8 -m hostward.api_proxy {wire.PORT} {_SERVERS} {_AUTHORITY} {virtual_ip.EJECTION_FILE}
Environment=MALLOC_ARENA_MAX=1
RuntimeDirectory={Path(wire.RUNTIME_FOLDER).name}
RuntimeDirectoryPreserve=yes
CapabilityBoundingSet=
LimitNOFILE=16384
OOMScoreAdjust=-999
WatchdogSec=120
Restart=always
RestartSec=1

[Install]
WantedBy=multi-user.target
"""
