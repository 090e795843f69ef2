"""Renders the unit file of the hub's service, and names the service's paths. It does no I/O."""

import re
from collections.abc import Sequence
from pathlib import Path

from hostward.base.errors import InputError
from hostward.base.text import quoted

NAME = "hostward-hub"
"""The name of the service and of its default user. The host agent uses the plain name `hostward`."""
UNIT = f"{NAME}.service"
UNIT_FILE = Path("/etc/systemd/system") / UNIT
SETTINGS = Path("/etc") / NAME
ENVIRONMENT_FILE = SETTINGS / "environment"
DATA_LINK = SETTINGS / "data"
DATA_DIR = Path("/var/lib") / NAME
CACHE = Path("/var/cache") / NAME
MARK = "# Made by `hostward hub install`, which replaces it. For changes of your own: systemctl edit hostward-hub"


def unit_text(command: Sequence[str], user: str, data_dir: Path) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]{0,31}", user):
        raise InputError(f"{quoted(user)} cannot be a service's user. Name another with --user.")
    program, *arguments = command
    # systemd expands variables in the arguments, but not in the program's own path.
    words = [_quote(program), *(_quote(each).replace("$", "$$") for each in arguments)]
    return f"""\
{MARK}
[Unit]
Description=Hostward hub
Wants=network-online.target
After=network-online.target
# On the empty mount point of its disk, the hub would start as a new one.
RequiresMountsFor={_quote(str(data_dir))}
StartLimitIntervalSec=0

[Service]
Type=notify
ExecStart={" ".join(words)}
User={user}
Environment=XDG_CACHE_HOME={CACHE} XDG_STATE_HOME={CACHE}
EnvironmentFile=-{ENVIRONMENT_FILE}
SyslogIdentifier={NAME}
Restart=always
RestartSec=5
# The first start fetches the store's programs.
TimeoutStartSec=30min
# The hub stops its store itself, in order.
KillMode=mixed
LimitNOFILE=524288
UMask=0077
CacheDirectory={NAME}
ReadWritePaths={_quote(str(data_dir))}
ProtectSystem=full
NoNewPrivileges=yes
AmbientCapabilities=CAP_NET_BIND_SERVICE

[Install]
WantedBy=multi-user.target
"""


def _quote(text: str) -> str:
    """Quote text so that systemd reads it back unchanged, as one word."""
    if not text.isprintable():
        raise InputError(f"{quoted(text)} has a character that cannot go into a unit file.")
    if re.fullmatch(r"[-A-Za-z0-9_./:=]+", text):
        return text
    return '"' + re.sub(r'[\\"]', r"\\\g<0>", text).replace("%", "%%") + '"'
