"""The systemd timer that removes expired sudo rules, on a host whose sudo has no time limits of its own.

Each such rule carries its time in a comment. The timer and its service need neither the agent nor the hub, and a host
with no such rule has neither of them.
"""

import re
import time
from collections.abc import Collection
from pathlib import Path

from hostward.agent import owned_files, programs
from hostward.agent.access.paths import SUDOERS_FOLDER, sudo_files
from hostward.base.files import read_or_empty, sync_directory

TIMER = Path("/etc/systemd/system/hostward-sudo-expiry.timer")
SERVICE = TIMER.with_suffix(".service")

_MARK = "# Expires at Unix time "
_MARKED = re.compile(rf"^{_MARK}([0-9]{{1,10}})$", re.MULTILINE)


def mark(expires: int) -> str:
    """Return the line by which the service knows when to remove a rule's file."""
    return f"{_MARK}{expires}\n"


def removal_script(folder: Path) -> str:
    """Return the shell script that removes each rule whose time has come, or whose mark is not a number."""
    return (
        f"now=$(date +%s); for rule in {folder}/hostward-*; do "
        f'at=$(sed -n "s/^{_MARK}//p" "$rule" 2>/dev/null); '
        'if [ -n "$at" ] && ! [ "$at" -gt "$now" ]; then rm -f "$rule"; fi; done'
    )


def service_text() -> str:
    script = removal_script(SUDOERS_FOLDER).replace("%", "%%").replace("$", "$$")  # systemd expands both
    return f"""\
# Kept by Hostward.
[Unit]
Description=Removes the sudo rules of Hostward's expired users
Before=systemd-user-sessions.service cron.service crond.service
StartLimitIntervalSec=0

[Service]
Type=oneshot
ExecStart=/bin/sh -c '{script}'
"""


def timer_text(times: Collection[int]) -> str:
    """Return the timer's unit. It also fires whenever it is started, for a time that passed while the host was off."""
    moments = (time.strftime("OnCalendar=%Y-%m-%d %H:%M:%S UTC\n", time.gmtime(each)) for each in sorted(times))
    return f"""\
# Kept by Hostward.
[Unit]
Description=Ends sudo for Hostward's users when they expire

[Timer]
AccuracySec=1ms
OnActiveSec=0
{"".join(moments)}
[Install]
WantedBy=timers.target
"""


def ensure_timer(also: int | None = None) -> None:
    """Make the timer run for the rules on disk, and `also` for one that is about to be written."""
    times = _times_on_disk()
    if also:
        times.add(also)
    if not times:
        _remove()
        return
    units = {SERVICE: service_text(), TIMER: timer_text(times)}
    outdated = {path: text for path, text in units.items() if not owned_files.matches(path, text, 0o644)}
    if not outdated and _is_running():
        return
    for path, text in outdated.items():
        owned_files.write(path, text, 0o644)
    programs.run("systemctl", "enable", TIMER.name)  # which also has systemd read the files
    sync_directory(_enabling_link().parent)
    programs.run("systemctl", "restart", TIMER.name)


def _times_on_disk() -> set[int]:
    texts = (read_or_empty(path) for path in sudo_files())  # the service may remove one meanwhile
    return {int(found) for text in texts for found in _MARKED.findall(text)}


def _enabling_link() -> Path:
    return TIMER.parent / "timers.target.wants" / TIMER.name


def _is_running() -> bool:
    """Whether systemd runs the timer as its file now is, and will start it again at boot."""
    state = programs.run("systemctl", "show", "--property=ActiveState,NeedDaemonReload", TIMER.name).split()
    return _enabling_link().exists() and set(state) == {"ActiveState=active", "NeedDaemonReload=no"}


def _remove() -> None:
    if not (TIMER.exists() or SERVICE.exists()):
        return
    programs.try_run("systemctl", "stop", TIMER.name)
    for path in (_enabling_link(), TIMER, SERVICE):
        owned_files.remove(path)
    programs.run("systemctl", "daemon-reload")
